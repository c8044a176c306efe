# A real Slurm with make-believe GPUs, a standing queue, and fairsteer steering it. See docs/containers.md.
#
#   docker compose up --build --detach
#   docker compose exec dashboard cat /secrets/dashboard/token
#
# Then open http://127.0.0.1:8750, and sign in with any name and that token as the password.
name: fairsteer

x-confined: &confined
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777,size=256m"]  # slurmd runs each job's script from here
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  mem_limit: 1g
  pids_limit: 512
  restart: on-failure
  stop_grace_period: 30s
  logging: {driver: json-file, options: {max-size: 10m}}

x-build: &build
  context: .
  args:
    BASE_IMAGE: ${BASE_IMAGE:-debian:trixie-slim}

x-cluster: &cluster
  <<: *confined
  image: fairsteer-cluster
  pull_policy: never  # mariadb builds it

x-check: &check
  interval: 5s
  timeout: 20s
  retries: 6
  start_period: 5m

x-node: &node
  <<: *cluster
  command: [slurmd]
  volumes: ["munge-key:/secrets/munge:ro"]
  depends_on:
    slurmdbd: {condition: service_healthy}
  healthcheck:
    <<: *check
    test: [CMD, scontrol, show, slurmd]

# Each secret has a volume. The one service that mounts it for writing makes it.
services:
  mariadb:
    <<: *confined
    image: fairsteer-cluster
    pull_policy: build
    build: {<<: *build, target: cluster}
    command: [mariadb]
    volumes:
      - mariadb-data:/data
      - accounting-password:/secrets/accounting
    healthcheck:
      <<: *check
      test: [CMD, mariadb-admin, --no-defaults, --socket=/tmp/mariadb.socket, --user=testbed, status]

  slurmdbd:
    <<: *cluster
    hostname: slurmdbd
    command: [slurmdbd]
    volumes:
      - munge-key:/secrets/munge
      - jwt-key:/secrets/jwt
      - accounting-password:/secrets/accounting:ro
    depends_on:
      mariadb: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, sacctmgr, --noheader, show, qos, format=name]

  gpu1: {<<: *node, hostname: gpu1}
  gpu2: {<<: *node, hostname: gpu2}

  slurmctld:
    <<: *cluster
    hostname: slurmctld
    command: [slurmctld]
    volumes:
      - slurmctld-data:/data
      - rest-token:/secrets/rest
      - munge-key:/secrets/munge:ro
      - jwt-key:/secrets/jwt:ro
    depends_on:
      slurmdbd: {condition: service_healthy}
      gpu1: {condition: service_started}  # it looks their names up when it starts
      gpu2: {condition: service_started}
    healthcheck:
      <<: *check
      test: [CMD, scontrol, ping]

  slurmrestd:
    <<: *cluster
    command: [slurmrestd]
    user: operator  # it refuses to run as Slurm's own user
    depends_on:
      slurmctld: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, grep, -q, ":1AA4.00000000:0000.0A", /proc/net/tcp]  # port 6820 listens; it has no token to ask with

  load:
    <<: *cluster
    command: [load]
    volumes: ["munge-key:/secrets/munge:ro"]
    depends_on:
      slurmctld: {condition: service_healthy}
      gpu1: {condition: service_healthy}
      gpu2: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD-SHELL, "squeue --noheader --state=PENDING | grep -q ."]

  postgres:
    <<: *confined
    image: fairsteer-cluster
    pull_policy: never
    command: [postgres]
    volumes:
      - postgres-data:/data
      - store-writer-password:/secrets/store-writer
      - store-reader-password:/secrets/store-reader
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, --host=/tmp, --dbname=fairsteer]

  daemon:
    <<: *confined
    image: fairsteer-daemon
    pull_policy: build
    build: {<<: *build, target: daemon}
    entrypoint: &waiting [tini, --, python, -m, fairsteer.testbed.stack]
    hostname: daemon
    command: [daemon]
    environment:
      FAIRSTEER_CONFIG: /project/containers/fairsteer.yaml
      PGPASSFILE: /secrets/store-writer/pgpass
    volumes:
      - ./containers:/project/containers:ro,z
      - ./slurm-conf/testbed:/project/slurm-conf/testbed:ro,z
      - daemon-state:/var/lib/fairsteer
      - store-writer-password:/secrets/store-writer:ro
      - rest-token:/secrets/rest:ro
    depends_on:
      postgres: {condition: service_healthy}
      slurmrestd: {condition: service_healthy}
      load: {condition: service_healthy}
    healthcheck:
      <<: *check
      interval: 20s
      test: [CMD, fairsteer, status]

  dashboard:
    <<: *confined
    image: fairsteer-dashboard
    pull_policy: build
    build: {<<: *build, target: dashboard}
    entrypoint: *waiting
    command: [dashboard]
    environment:
      FAIRSTEER_CONFIG: /project/containers/fairsteer.yaml
      PGPASSFILE: /secrets/store-reader/pgpass
    ports: ["127.0.0.1:${FAIRSTEER_PORT:-8750}:8750"]
    volumes:
      - ./containers:/project/containers:ro,z
      - ./slurm-conf/testbed:/project/slurm-conf/testbed:ro,z
      - store-reader-password:/secrets/store-reader:ro
      - dashboard-token:/secrets/dashboard
    depends_on:
      daemon: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, python, /opt/health/dashboard.py]

volumes:
  mariadb-data:
  slurmctld-data:
  postgres-data:
  daemon-state:
  munge-key:
  jwt-key:
  accounting-password:
  rest-token:
  store-writer-password:
  store-reader-password:
  dashboard-token:
