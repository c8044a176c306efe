# Three domains that cut across the testbed's account tree.
version: 1
resource: gpu
timezone: UTC
period: week
domains:
  ai:        {share: 60, accounts: ["*-ai"]}
  materials: {share: 30, accounts: ["*-mat"]}
  biology:   {share: 10, accounts: ["*-bio"]}
