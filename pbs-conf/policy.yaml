# A job's account decides its domain. Where that matches nothing its project does, and then its group.
version: 1
resource: gpu
period: quarter
domains:
  materials: {share: 60, accounts: [mat-*, dft]}
  fusion:    {share: 30, projects: [plasma]}
  biology:   {share: 10, groups: [biolab], projects: [training]}
