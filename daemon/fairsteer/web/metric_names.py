"""Every metric, with its labels and help. Sites build alerts on these names, so they must not change."""

from typing import NamedTuple

PREFIX = "fairsteer_"


class Spec(NamedTuple):
    labels: tuple[str, ...]
    help: str


def _with(labels: str, **helps: str) -> dict[str, Spec]:
    return {name: Spec(tuple(labels.split()), text) for name, text in helps.items()}


METRICS = {
    **_with("version", build_info="The version of fairsteer that answers."),
    **_with(
        "",
        store_up="1 if the store could be read, and a cluster is known. If not, there is nothing else.",
        last_report_timestamp_seconds="When the newest report that is kept was made.",
        pending_deliveries="Mails and webhook calls that are still to be tried, or tried again.",
        oldest_pending_delivery_timestamp_seconds="When the oldest report that waits to be sent was made.",
        failed_deliveries="Deliveries given up on, of the newest closed and the newest scheduled report.",
    ),
    **_with(
        "cluster",
        healthy="1 if the last cycle did its work and the next is not overdue, as in `fairsteer status`.",
        enforcing="1 if the last cycle ran in enforce mode, 0 if in shadow mode.",
        paused="1 while writing is paused.",
        last_cycle_timestamp_seconds="When the last cycle began.",
        last_good_cycle_timestamp_seconds="When the last cycle that was neither withheld nor failed began.",
        last_measurement_timestamp_seconds="When the cluster's use, queue and findings were last measured.",
        accounting_timestamp_seconds="The moment up to which accounting has been read.",
        cycle_interval_seconds="The configured time from one cycle to the next.",
        cycle_overdue_after_seconds="The age of the last cycle at which the next is overdue.",
        caps_in_force="GPU caps that fairsteer has set and not lifted.",
        failed_safe="1 from when the fail safe has acted until a cycle is healthy again.",
        led="1 while a daemon holds the cluster's lease.",
        lease_epoch="Goes up whenever the lease is taken or given up.",
        standbys="Daemons that stand by to take over.",
    ),
    **_with("cluster leader", leader_info="Names the daemon that leads, by host and process id."),
    **_with("cluster pool", cluster_info="Names the pool of clusters over which the shares are judged."),
    **_with(
        "cluster outcome",
        last_cycle_outcome="1 for the outcome of the last cycle, 0 for the others.",
        cycles_total="Cycles whose outcome is final.",
    ),
    **_with("cluster level", findings="What `fairsteer doctor` would report, as last measured."),
    **_with(
        "cluster lever",
        lever_blocked="1 if a finding keeps the lever from being used.",
        held_values="Values that fairsteer has set, and that `fairsteer release` would restore.",
        hand_changed_values="Values that fairsteer leaves alone because somebody else changed them.",
        unsettled_writes="Writes whose outcome can still change.",
    ),
    **_with("cluster lever outcome", writes_total="Writes, notices and recalls whose outcome is final."),
    **_with(
        "cluster resource",
        capacity="The GPUs, or other resource of the policy, on nodes that are up and in scope.",
        in_use="How much of the resource is held by running jobs, those of no domain included.",
    ),
    **_with(
        "cluster domain",
        domain_rank="The domain's place in the cluster's order. 1 goes first.",
        domain_waiting_jobs="The domain's jobs that wait and could run.",
    ),
    **_with(
        "cluster domain resource",
        domain_running="How much of the resource the domain's running jobs hold.",
        domain_waiting="How much of the resource the domain's waiting jobs ask for.",
    ),
    **_with("pool policy", policy_info="The digest of the policy in force."),
    **_with(
        "pool",
        period_start_timestamp_seconds="When the period that the shares cover began.",
        period_end_timestamp_seconds="When that period ends.",
        target_error_ratio="The mean distance of delivered shares from their targets: `mae`.",
        attainable_error_ratio="The mean distance of delivered from attainable shares: `attainable_mae`.",
    ),
    **_with(
        "pool domain",
        domain_target_ratio="The share that the policy gives the domain.",
        domain_attainable_ratio="The share that the domain could have had, given what each asked for.",
        domain_delivered_ratio="The domain's share of what all domains were delivered in the period.",
    ),
    **_with(
        "pool domain resource",
        domain_delivered_seconds="GPU-seconds, or those of another resource, delivered in the period.",
    ),
}
