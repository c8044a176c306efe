# Alert rules for fairsteer. None should wake anybody: when fairsteer stops, jobs keep running.
# `warning` is for the next working day, and `info` for a mailbox or a weekly look.
# After a change, run `promtool test rules alerts.test.yaml`.
groups:
  - name: fairsteer
    rules:
      # Without --config, `fairsteer serve` does not know the interval, and an hour is allowed.
      - record: cluster:fairsteer_overdue:bool
        expr: |
          time() - fairsteer_last_cycle_timestamp_seconds > bool
            (fairsteer_cycle_overdue_after_seconds or fairsteer_last_cycle_timestamp_seconds * 0 + 3600)

      # One cycle that fails does not end steering.
      - record: cluster:fairsteer_steering:bool
        expr: |
          fairsteer_enforcing * (1 - fairsteer_paused) * (1 - cluster:fairsteer_overdue:bool)
            * max_over_time(fairsteer_healthy[15m])

      - alert: FairsteerMetricsDown
        expr: up{job="fairsteer"} == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot read fairsteer's metrics at {{ $labels.instance }}
          description: >-
            Steering may be fine, but no other alert can fire. Prometheus's Targets page gives the reason.
            Start `fairsteer serve`, or correct the token.

      - alert: FairsteerStoreDown
        expr: fairsteer_store_up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: fairsteer's store cannot be read from {{ $labels.instance }}
          description: >-
            Without its store the daemon does not steer, and after `failsafe.after` it restores what it has set.
            `fairsteer status` gives the database's error.

      - alert: FairsteerStopped
        expr: cluster:fairsteer_overdue:bool == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: fairsteer has stopped running cycles on {{ $labels.cluster }}
          description: >-
            Jobs keep running, in the order last set. Read the daemon's log, and start `fairsteer run`.

      - alert: FairsteerCyclesFailing
        expr: fairsteer_healthy == 0 unless cluster:fairsteer_overdue:bool == 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: No cycle on {{ $labels.cluster }} has done its work for two hours
          description: >-
            `fairsteer status --cluster {{ $labels.cluster }}` says why, and `fairsteer doctor` what to change.
            Silence this while Slurm is down for maintenance.

      - alert: FairsteerCapsUnattended
        expr: fairsteer_caps_in_force > 0 and cluster:fairsteer_steering:bool == 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: GPU caps stay in force on {{ $labels.cluster }} while fairsteer is not steering
          description: >-
            They can hold jobs back while GPUs are idle. Get fairsteer steering again, or lift them with
            `fairsteer failsafe --cluster {{ $labels.cluster }}`.

      - alert: FairsteerCapsLeaderless
        expr: fairsteer_caps_in_force > 0 and fairsteer_led == 0 and fairsteer_lease_epoch > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: GPU caps on {{ $labels.cluster }} have outlived their daemon
          description: >-
            Nothing will lift them. Start `fairsteer run`, or run
            `fairsteer failsafe --cluster {{ $labels.cluster }}`.

      - alert: FairsteerFailedSafe
        expr: fairsteer_failed_safe == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: fairsteer has failed safe on {{ $labels.cluster }}, and is not steering
          description: >-
            `fairsteer status --cluster {{ $labels.cluster }}` says why, and what is still set.
            A daemon steers again with its first healthy cycle.

      - alert: FairsteerLeverBlocked
        expr: fairsteer_lever_blocked == 1 and ignoring (lever) cluster:fairsteer_steering:bool == 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: fairsteer cannot use {{ $labels.lever }} on {{ $labels.cluster }}
          description: >-
            It steers with its other levers. `fairsteer doctor --cluster {{ $labels.cluster }}` prints the fix.

      # Measured against the last cycle, so that a stopped daemon raises one alert and not two.
      - alert: FairsteerAccountingBehind
        expr: |
          fairsteer_last_measurement_timestamp_seconds - fairsteer_accounting_timestamp_seconds > 6 * 3600
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Accounting for {{ $labels.cluster }} is {{ $value | humanizeDuration }} behind
          description: >-
            Records wait in slurmctld, so the shares may lack recent use.
            Check slurmdbd, and the DBD agent queue in `sdiag`.

      - alert: FairsteerLeftPaused
        expr: fairsteer_paused == 1 and fairsteer_enforcing == 1
        for: 3d
        labels:
          severity: info
        annotations:
          summary: Writing has been paused on {{ $labels.cluster }} for three days
          description: >-
            `fairsteer status` says why. Run `fairsteer resume --cluster {{ $labels.cluster }}`, or set
            `mode: shadow` if the pause is to last.

      # Only the gap that scheduling could have closed counts, and only where every cluster is steered.
      # Early in a period a few jobs swing the shares, so it waits for half the period, within 3 to 14 days.
      - alert: FairsteerSharesAdrift
        expr: |
          sum without (domain) (abs(fairsteer_domain_delivered_ratio - fairsteer_domain_attainable_ratio)) / 2
            > 0.1
          and time() - fairsteer_period_start_timestamp_seconds > clamp(
            (fairsteer_period_end_timestamp_seconds - fairsteer_period_start_timestamp_seconds) / 2,
            3 * 86400, 14 * 86400)
          and fairsteer_period_end_timestamp_seconds > time()
          and min without (cluster) (fairsteer_cluster_info * ignoring (pool) group_left ()
            cluster:fairsteer_steering:bool) == 1
        for: 1d
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of this period's hours on {{ $labels.pool }} went to other
            domains than were due them
          description: >-
            `fairsteer status` shows who is behind, and `fairsteer explain DOMAIN` why. Look for values
            changed by hand and for limits of the site's own. `fairsteer simulate` tries other levers.

      - alert: FairsteerReportUndelivered
        expr: |
          fairsteer_failed_deliveries > 0
          or time() - fairsteer_oldest_pending_delivery_timestamp_seconds > 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A report from fairsteer has not reached all its readers
          description: >-
            `fairsteer reports list` shows what became of each delivery. Mend the cause, and
            `fairsteer reports send` tries again.
