# An example for a PBS server whose PBS_SERVER is `pbs01`. `fairsteer init` writes one for yours.
version: 1
mode: shadow
policy: policy.yaml
store: sqlite:////var/lib/fairsteer/fairsteer.db
clusters:
  pbs01:
    scheduler: pbs
    pbs:
      members:    # Any other account or project is for the Unix group of the same name.
        dft: [ann, "@chemists"]
        training: ["*"]
    levers: [domain_priority]
