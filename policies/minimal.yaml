# The least that a policy needs. Shares are relative weights.
version: 1
domains:
  astro: {share: 2, accounts: [astro]}
  bio: {share: 1, accounts: [bio]}
