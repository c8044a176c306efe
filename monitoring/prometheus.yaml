# An example to merge into your own prometheus.yml. Paths are relative to that file.
rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: fairsteer  # The alert FairsteerMetricsDown looks for this name.
    scrape_interval: 1m
    scrape_timeout: 30s  # A database that does not answer is given 10 seconds.
    honor_labels: true  # Keeps fairsteer's `cluster` label where targets have one too.
    # Needed when `fairsteer serve` has a token. Only Prometheus's user should be able to read the file.
    authorization:
      credentials_file: fairsteer.token
    # Add `scheme: https` for another host, or the token crosses the network as plain text.
    static_configs:
      - targets: ["127.0.0.1:8750"]
