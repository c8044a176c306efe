# A university whose faculties divide their shares among their departments.
version: 1
name: University GPU service
resource: gpu
timezone: Europe/Berlin
period: month

# Jobs on hardware that groups bought, and scavenger and debug jobs, do not count.
scope:
  partitions: [gpu*]
  exclude_partitions: [gpu-condo]
  exclude_qos: [scavenger, debug]

gpu_weights:
  types: {h100: 2, a100: 1, 1g.10gb: 1/7}

refund_node_failures: true

# Half of what a domain asked for and was denied is added to its next month, up to 3 points.
carry_over: {fraction: 50%, limit: 3%}

domains:
  science:
    share: 45
    domains:
      physics: {share: 3, accounts: [phys, astro]}
      chemistry: {share: 2, accounts: [chem]}
      biology: {share: 2, accounts: [bio], floor: 20%}    # of the faculty's share
  engineering:
    share: 35
    domains:
      computing: {share: 2, accounts: [cs, ml-*], ceiling: 60%}
      mechanical: {share: 1, accounts: [mech]}
  medicine: {share: 15, accounts: [med]}
  everyone-else: {share: 5, accounts: ["*"]}

changes:
  - from: 2027-04-01
    domains:
      medicine: {share: 25}
