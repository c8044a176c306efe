"""`tune`."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli import sweep_options as s
from fairsteer.cli import trial_options as t
from fairsteer.cli.accounting import zone_note
from fairsteer.cli.output import as_json, deliver, tell, warn
from fairsteer.model.text import counted
from fairsteer.model.times import parse_date, to_epoch

if TYPE_CHECKING:
    from fairsteer.service.sources import Sources
    from fairsteer.whatif.runners import Runner
    from fairsteer.whatif.stretches import Stretches
    from fairsteer.whatif.trial import Trial
    from fairsteer.whatif.tune import Case, Mark, Scorer, Search

app = typer.Typer()

Budget = Annotated[int | None, o.parsed("--budget", o.number, "N", "The most replays to run.")]
Split = Annotated[
    datetime | None,
    o.parsed("--split", parse_date, "DATE", "Search before it, score after.", show_default="three fifths in"),
]
Shifts = Annotated[
    int | None,
    o.parsed("--shifts", o.number, "N", "Repeat at N even steps through one period.", show_default="8"),
]


@app.command()
def tune(
    nodes: t.Nodes,
    gpus_per_node: t.GpusPerNode,
    trace: t.Traces = None,
    policy: o.PolicyFile = None,
    patience: t.Patience = None,
    budget: Budget = None,
    split: Split = None,
    shifts: Shifts = None,
    format: o.As = o.Format.TEXT,
    load: t.Load = None,
    capacity: t.Capacity = None,
    config: o.ConfigFile = None,
    cycle: t.Cycle = None,
    lever: t.Levers = None,
    loans: t.Loans = False,
    opt_in: t.OptIn = None,
    checkpoint: t.Checkpoint = None,
    depth: t.Depth = None,
    reservations: t.Reservations = None,
    user_fairshare: t.UserFairshare = False,
    store: o.StoreUrl = None,
    cluster: o.ClusterName = None,
    start: o.From = None,
    end: o.To = None,
    timezone: o.Zone = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    strict: o.Strict = False,
    jobs: s.Jobs = None,
    slurm: s.OnSlurm = False,
    slurm_partition: s.SlurmPartition = None,
    slurm_account: s.SlurmAccount = None,
    slurm_time: s.SlurmTime = None,
    slurm_memory: s.SlurmMemory = None,
    slurm_wait: s.SlurmWait = None,
    slurm_folder: s.SlurmFolder = None,
) -> None:
    """Recommend settings from past jobs, and score them on later ones."""
    from fairsteer.service.sources import Sources
    from fairsteer.whatif import tune as tuning
    from fairsteer.whatif.compare import check_policy
    from fairsteer.whatif.stretches import split_history
    from fairsteer.whatif.trial import Trial
    from fairsteer.whatif.tune_report import TuneReport

    runner = s.choose_runner(
        jobs, slurm, slurm_partition, slurm_account, slurm_time, slurm_memory, slurm_wait, slurm_folder
    )
    nodes = t.cluster_size(nodes, gpus_per_node, capacity)
    sources = Sources(trace or (), config, store, policy, cluster, timezone or o.UTC_ZONE)
    sources.reading(columns, delimiter, strict)
    decision = t.decision_of(sources)
    settings = t.steering(sources, decision, cycle, lever, loans)
    check_policy(decision, str(policy or "the policy"))
    terms, history = t.loan_terms(settings, opt_in, checkpoint), t.history_in(sources, start, end)
    base = Trial(
        history.jobs,
        decision,
        "steer",
        nodes,
        gpus_per_node,
        patience,
        history.tree,
        settings,
        *terms,
        scheduling=t.scheduling(depth, reservations, user_fairshare),
    )
    site = t.site_config(sources)
    # The simulator has Slurm's levers, so it cannot choose among another scheduler's.
    levers = not site or all(cluster.scheduler == "slurm" for cluster in site.clusters.values())
    search, untried = _search(base, shifts, budget, levers)
    moves = t.shifts_of(None, search.shifts, history, decision)
    stretches = split_history(
        base, moves, load or 1.0, to_epoch(split, sources.timeline.zone) if split else None
    )
    warn(warnings := sources.notes.warnings + history.warnings + _misfits(base) + untried)
    tell(
        f"Trying {counted(len(search.candidates), 'candidate')} at {search.shifts} shifts each: "
        f"at most {search.replays:,} replays."
    )
    report = TuneReport(tuning.tune(search, _scorer(stretches, runner)), stretches, _cluster_key(sources))
    if format is o.Format.JSON:
        deliver(as_json(report.data() | {"timezone": sources.zone.key, "warnings": warnings}))
    else:
        if note := zone_note(sources):
            tell(note.rstrip())
        deliver(report.text())


def _search(
    base: "Trial", shifts: int | None, budget: int | None, levers: bool
) -> tuple["Search", list[str]]:
    """With a warning if the budget leaves candidates out."""
    from fairsteer.whatif.candidates import candidates, describe
    from fairsteer.whatif.compare import check_runs
    from fairsteer.whatif.tune import plan_search

    every = candidates(base.config, base.decision.has_hard_ceiling, levers)
    search = plan_search(every, shifts, budget)
    check_runs(search.replays)
    untried = "; ".join(map(describe, every[len(search.candidates) :]))
    return search, [f"--budget {budget} leaves these untried: {untried}"] if untried else []


def _misfits(base: "Trial") -> list[str]:
    """What would make the advice worthless, said before the replays and not after."""
    from fairsteer.policy.matching import Matcher
    from fairsteer.reports.quality import policy_warnings

    policy = base.decision.policy_at(int(base.jobs.first.max()))
    said = list(policy_warnings(policy, [(Matcher(policy, base.tree), set(base.jobs.distinct("account")))]))
    if wide := int((base.jobs.numbers("gpus") > base.nodes * base.gpus_per_node).sum()):
        said.append(f"{counted(wide, 'job')} can never fit this cluster; check --nodes and --gpus-per-node")
    return said


def _scorer(stretches: "Stretches", runner: "Runner") -> "Scorer":
    from fairsteer.whatif.sweep import run_all

    def score(cases: list["Case"]) -> Sequence["Mark | str"]:
        tell(f"Replaying the {cases[0].stretch} jobs {len(cases):,} times.")
        return run_all(stretches.mark, cases, runner, s.show_progress)

    return score


def _cluster_key(sources: "Sources") -> str:
    """As the configuration spells it, or else as the records do."""
    name = next((records.cluster for records in sources.records if records.extent()), "")
    site = t.site_config(sources)
    known = list(site.clusters) if site else []
    return next((key for key in known if key.lower() == name or len(known) == 1), name or "your-cluster")
