# The configuration of the daemon and the dashboard in docker-compose.yml.
version: 1
mode: enforce
policy: ../slurm-conf/testbed/policy.yaml
store: postgresql://fairsteer@postgres/fairsteer   # PGPASSFILE names the file with the password
cycle: 5s                                          # for jobs that last seconds; a site takes the default
clusters:
  testbed:
    slurm:
      via: rest
      timeout: 30s
      rest:
        url: http://slurmrestd:6820
        allow_plain_http: true                     # the network is the containers' own
        token_file: /secrets/rest/token
        config_dump: /secrets/rest/slurm-config.txt
    polling:
      overlap: 2m                                  # an hour would be thousands of jobs in every poll
    levers:
      account_priority: {}
