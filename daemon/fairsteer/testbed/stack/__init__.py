"""The testbed with a container for each daemon: what each service of docker-compose.yml does at its start."""
