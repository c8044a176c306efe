# A national centre whose targets blend research investment, policy priority and past usage.
#
# The domains and the resulting targets (39, 34, 18, 6, 2 and 1%) are those of Shim, Scientific Reports
# 16:12438 (2026). The figures for the three parts are invented to give those targets.
version: 1
name: GPU shares of six research domains
resource: gpu
timezone: Asia/Seoul
period: quarter

blend: {investment: 1, priority: 1, usage: 1}

# `investment` is one figure for each of the last three years.
# Leave `usage` out everywhere, and it is read from the accounting data.
domains:
  computer-science: {investment: [330, 360, 390], priority: 45, usage: 36, accounts: [cs-*]}
  materials:        {investment: [370, 380, 390], priority: 30, usage: 34, accounts: [mat-*]}
  chemistry:        {investment: [165, 160, 155], priority: 15, usage: 23, accounts: [chem-*]}
  fusion:           {investment: [60, 70, 80],    priority: 6,  usage: 5,  accounts: [fusion-*]}
  earth-science:    {investment: [19, 20, 21],    priority: 3,  usage: 1,  accounts: [earth-*]}
  engineering:      {investment: [10, 10, 10],    priority: 1,  usage: 1,  accounts: [eng-*]}
