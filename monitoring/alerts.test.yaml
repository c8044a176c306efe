# Run with `promtool test rules alerts.test.yaml`. Each check lists all that fires at a moment, so it also
# shows that nothing else does. A value like 0+300x99 is 100 samples, 5 minutes apart, that grow by 300.
rule_files: [alerts.yaml]
evaluation_interval: 5m

tests:
  - name: A cluster that is steered well raises nothing
    interval: 5m
    input_series:
      - &up {series: 'up{job="fairsteer"}', values: 1x900}
      - &store {series: 'fairsteer_store_up', values: 1x900}
      - &cycling {series: 'fairsteer_last_cycle_timestamp_seconds{cluster="a"}', values: 0+300x900}
      - &healthy {series: 'fairsteer_healthy{cluster="a"}', values: 1x900}
      - &enforcing {series: 'fairsteer_enforcing{cluster="a"}', values: 1x900}
      - &unpaused {series: 'fairsteer_paused{cluster="a"}', values: 0x900}
      - &patience {series: 'fairsteer_cycle_overdue_after_seconds{cluster="a"}', values: 2760x900}
      - &caps {series: 'fairsteer_caps_in_force{cluster="a"}', values: 2x900}
      - &usable {series: 'fairsteer_lever_blocked{cluster="a", lever="gpu_caps"}', values: 0x900}
      - &measuring {series: 'fairsteer_last_measurement_timestamp_seconds{cluster="a"}', values: 0+300x900}
      - &reading {series: 'fairsteer_accounting_timestamp_seconds{cluster="a"}', values: 0+300x900}
      - &none_failed {series: 'fairsteer_failed_deliveries', values: 0x900}
    promql_expr_test:
      - expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 4h
        exp_samples: []

  - name: A restart of the server is let pass, but not its loss, and other jobs are ignored
    interval: 5m
    input_series:
      - {series: 'up{job="fairsteer"}', values: 0x4 1x6 0x20}
      - {series: 'up{job="other"}', values: 0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 85m, exp_samples: []}
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="FairsteerMetricsDown"}', value: 1}

  - name: A store that is lost
    interval: 5m
    input_series:
      - {series: 'fairsteer_store_up', values: 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 25m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FairsteerStoreDown"}', value: 1}

  - name: A stopped daemon is one alert, although it is also unhealthy and reads no accounting
    interval: 5m
    input_series:
      - &stopped {series: 'fairsteer_last_cycle_timestamp_seconds{cluster="a"}', values: 0x900}
      - *patience
      - &unhealthy {series: 'fairsteer_healthy{cluster="a"}', values: 0x900}
      - *enforcing
      - *unpaused
      - &blocked {series: 'fairsteer_lever_blocked{cluster="a", lever="qos_priority"}', values: 1x900}
      - {series: 'fairsteer_last_measurement_timestamp_seconds{cluster="a"}', values: 0x99}
      - {series: 'fairsteer_accounting_timestamp_seconds{cluster="a"}', values: 0x99}
    promql_expr_test:
      - {expr: *firing, eval_time: 1h, exp_samples: []}
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="FairsteerStopped"}', value: 1}
      - expr: *firing
        eval_time: 8h
        exp_samples:
          - {labels: '{alertname="FairsteerStopped"}', value: 1}

  - name: Without a configured interval an hour is allowed
    interval: 5m
    input_series:
      - *stopped
      - *healthy
    promql_expr_test:
      - {expr: *firing, eval_time: 75m, exp_samples: []}
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="FairsteerStopped"}', value: 1}

  - name: A long interval is respected
    interval: 5m
    input_series:
      - *stopped
      - *healthy
      - {series: 'fairsteer_cycle_overdue_after_seconds{cluster="a"}', values: 43260x99}
    promql_expr_test:
      - {expr: *firing, eval_time: 8h, exp_samples: []}

  - name: Cycles that fail for two hours, and no longer once one succeeds
    interval: 5m
    input_series:
      - *cycling
      - *patience
      - {series: 'fairsteer_healthy{cluster="a"}', values: 0x30 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 115m, exp_samples: []}
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="FairsteerCyclesFailing"}', value: 1}
      - {expr: *firing, eval_time: 160m, exp_samples: []}

  - name: A daemon that never ran a cycle
    interval: 5m
    input_series:
      - *unhealthy
    promql_expr_test:
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="FairsteerCyclesFailing"}', value: 1}

  - name: A scrape in the middle of a write neither raises an alert nor hides one
    interval: 5m
    input_series:
      - *cycling
      - *enforcing
      - *unpaused
      - *caps
      - *blocked
      - {series: 'fairsteer_healthy{cluster="a"}', values: 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 115m, exp_samples: []}
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="FairsteerLeverBlocked"}', value: 1}

  - name: Caps after the daemon has stopped
    interval: 5m
    input_series:
      - *stopped
      - *patience
      - *unhealthy
      - *enforcing
      - *unpaused
      - *caps
    promql_expr_test:
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="FairsteerStopped"}', value: 1}
          - {labels: '{alertname="FairsteerCapsUnattended"}', value: 1}

  - name: Caps outlast a change of leader quietly, but not the last daemon, and `apply` alone needs none
    interval: 5m
    input_series:
      - *caps
      - {series: 'fairsteer_led{cluster="a"}', values: 1x2 0 1x2 0x9}
      - {series: 'fairsteer_lease_epoch{cluster="a"}', values: 2x20}
      - {series: 'fairsteer_caps_in_force{cluster="b"}', values: 1x20}
      - {series: 'fairsteer_led{cluster="b"}', values: 0x20}
      - {series: 'fairsteer_lease_epoch{cluster="b"}', values: 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 45m, exp_samples: []}
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="FairsteerCapsLeaderless"}', value: 1}

  - name: A fail safe that lasts
    interval: 5m
    input_series:
      - {series: 'fairsteer_failed_safe{cluster="a"}', values: 0 1 0 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 25m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FairsteerFailedSafe"}', value: 1}

  - name: Caps during a pause
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - &paused {series: 'fairsteer_paused{cluster="a"}', values: 1x900}
      - *caps
    promql_expr_test:
      - {expr: *firing, eval_time: 115m, exp_samples: []}
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="FairsteerCapsUnattended"}', value: 1}

  - name: Caps left over in shadow mode, where a blocked lever is no news
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - &shadow {series: 'fairsteer_enforcing{cluster="a"}', values: 0x900}
      - *unpaused
      - *caps
      - *blocked
    promql_expr_test:
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="FairsteerCapsUnattended"}', value: 1}

  - name: A pause without caps may last a weekend
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - *paused
      - {series: 'fairsteer_caps_in_force{cluster="a"}', values: 0x900}
    promql_expr_test:
      - {expr: *firing, eval_time: 71h, exp_samples: []}
      - expr: *firing
        eval_time: 72h
        exp_samples:
          - {labels: '{alertname="FairsteerLeftPaused"}', value: 1}

  - name: A pause in shadow mode changes nothing
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *shadow
      - *paused
    promql_expr_test:
      - {expr: *firing, eval_time: 72h, exp_samples: []}

  - name: Accounting that stands still while cycles go on
    interval: 5m
    input_series:
      - *measuring
      - {series: 'fairsteer_accounting_timestamp_seconds{cluster="a"}', values: 0x99}
    promql_expr_test:
      - {expr: *firing, eval_time: 7h, exp_samples: []}
      - expr: *firing
        eval_time: 7h5m
        exp_samples:
          - {labels: '{alertname="FairsteerAccountingBehind"}', value: 1}

  - name: Shares adrift for a day, a month into a quarter
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - *unpaused
      - &member {series: 'fairsteer_cluster_info{cluster="a", pool="p"}', values: 1x900}
      - &due_x {series: 'fairsteer_domain_attainable_ratio{pool="p", domain="x"}', values: 0.5x900}
      - &due_y {series: 'fairsteer_domain_attainable_ratio{pool="p", domain="y"}', values: 0.5x900}
      - &over {series: 'fairsteer_domain_delivered_ratio{pool="p", domain="x"}', values: 0.625x900}
      - &under {series: 'fairsteer_domain_delivered_ratio{pool="p", domain="y"}', values: 0.375x900}
      - &began {series: 'fairsteer_period_start_timestamp_seconds{pool="p"}', values: -2592000x900}
      - &ends {series: 'fairsteer_period_end_timestamp_seconds{pool="p"}', values: 5184000x900}
    promql_expr_test:
      - {expr: *firing, eval_time: 23h, exp_samples: []}
      - expr: *firing
        eval_time: 24h
        exp_samples:
          - {labels: '{alertname="FairsteerSharesAdrift"}', value: 1}
    alert_rule_test:
      - alertname: FairsteerSharesAdrift
        eval_time: 24h
        exp_alerts:
          - exp_labels: {pool: p, severity: info}
            exp_annotations:
              summary: 12.5% of this period's hours on p went to other domains than were due them
              description: >-
                `fairsteer status` shows who is behind, and `fairsteer explain DOMAIN` why. Look for values
                changed by hand and for limits of the site's own. `fairsteer simulate` tries other levers.

  - name: A smaller gap is let pass, however far the targets are
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - *unpaused
      - *member
      - *due_x
      - *due_y
      - *began
      - *ends
      - {series: 'fairsteer_domain_delivered_ratio{pool="p", domain="x"}', values: 0.59x300}
      - {series: 'fairsteer_domain_delivered_ratio{pool="p", domain="y"}', values: 0.41x300}
      - {series: 'fairsteer_domain_target_ratio{pool="p", domain="x"}', values: 0.1x300}
    promql_expr_test:
      - {expr: *firing, eval_time: 25h, exp_samples: []}

  - name: A quarter's first 14 days are let pass
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - *unpaused
      - *member
      - *due_x
      - *due_y
      - *over
      - *under
      - *ends
      - {series: 'fairsteer_period_start_timestamp_seconds{pool="p"}', values: -1166400x500}
    promql_expr_test:
      - {expr: *firing, eval_time: 36h, exp_samples: []}
      - expr: *firing
        eval_time: 37h
        exp_samples:
          - {labels: '{alertname="FairsteerSharesAdrift"}', value: 1}

  - name: The first half of a week is let pass
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - *unpaused
      - *member
      - *due_x
      - *due_y
      - *over
      - *under
      - {series: 'fairsteer_period_start_timestamp_seconds{pool="p"}', values: -259200x500}
      - {series: 'fairsteer_period_end_timestamp_seconds{pool="p"}', values: 345600x500}
    promql_expr_test:
      - {expr: *firing, eval_time: 36h, exp_samples: []}
      - expr: *firing
        eval_time: 37h
        exp_samples:
          - {labels: '{alertname="FairsteerSharesAdrift"}', value: 1}

  - name: A period of three days is never judged
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - *unpaused
      - *member
      - *due_x
      - *due_y
      - *over
      - *under
      - {series: 'fairsteer_period_start_timestamp_seconds{pool="p"}', values: -129600x500}
      - {series: 'fairsteer_period_end_timestamp_seconds{pool="p"}', values: 129600x500}
    promql_expr_test:
      - {expr: *firing, eval_time: 25h, exp_samples: []}

  - name: A period that has ended is not judged
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - *unpaused
      - *member
      - *due_x
      - *due_y
      - *over
      - *under
      - *began
      - {series: 'fairsteer_period_end_timestamp_seconds{pool="p"}', values: 3600x300}
    promql_expr_test:
      - {expr: *firing, eval_time: 25h, exp_samples: []}

  - name: Shares in shadow mode are not fairsteer's doing
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *shadow
      - *unpaused
      - *member
      - *due_x
      - *due_y
      - *over
      - *under
      - *began
      - *ends
    promql_expr_test:
      - {expr: *firing, eval_time: 25h, exp_samples: []}

  - name: Nor are they while another cluster of the pool is in shadow mode
    interval: 5m
    input_series:
      - *cycling
      - *healthy
      - *enforcing
      - *unpaused
      - *member
      - *due_x
      - *due_y
      - *over
      - *under
      - *began
      - *ends
      - {series: 'fairsteer_cluster_info{cluster="b", pool="p"}', values: 1x900}
      - {series: 'fairsteer_last_cycle_timestamp_seconds{cluster="b"}', values: 0+300x900}
      - {series: 'fairsteer_healthy{cluster="b"}', values: 1x900}
      - {series: 'fairsteer_enforcing{cluster="b"}', values: 0x900}
      - {series: 'fairsteer_paused{cluster="b"}', values: 0x900}
    promql_expr_test:
      - {expr: *firing, eval_time: 25h, exp_samples: []}

  - name: A delivery that was given up on
    interval: 5m
    input_series:
      - {series: 'fairsteer_failed_deliveries', values: 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="FairsteerReportUndelivered"}', value: 1}

  - name: A delivery that is tried again is given a day
    interval: 5m
    input_series:
      - *none_failed
      - {series: 'fairsteer_oldest_pending_delivery_timestamp_seconds', values: -82800x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 1h, exp_samples: []}
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="FairsteerReportUndelivered"}', value: 1}
