"""`simulate`."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from fairsteer.cli import mix_options as m
from fairsteer.cli import options as o
from fairsteer.cli import sweep_options as s
from fairsteer.cli import trial_options as t
from fairsteer.cli.accounting import zone_note
from fairsteer.cli.output import as_json, deliver, tell, warn
from fairsteer.cli.replay_files import ReplayFiles
from fairsteer.errors import InputError

if TYPE_CHECKING:
    from fairsteer.policy.timeline import Decision
    from fairsteer.service.sources import Sources
    from fairsteer.whatif.trial import Strategy

app = typer.Typer()


class StrategyName(StrEnum):
    FIFO = "fifo"
    EQUAL_SHARES = "equal-shares"
    FAIRTREE = "fairtree"
    FAIRTREE_RESET = "fairtree-reset"
    PAPER = "paper"
    STEER = "steer"


Policies = Annotated[
    list[Path] | None, typer.Option("--policy", metavar="FILE", help="The policy file. May repeat.")
]
Strategies = Annotated[
    list[StrategyName] | None,
    typer.Option(
        "--strategy",
        metavar="NAME",
        case_sensitive=False,
        help=f"One of {', '.join(StrategyName)}. May repeat.",
        show_default="steer",
    ),
]
ScheduleOut = Annotated[Path | None, typer.Option("--schedule-out", help="Write each job's start as CSV.")]
RunsOut = Annotated[Path | None, typer.Option("--runs-out", help="Write every run as a trace for `report`.")]


@app.command()
def simulate(
    nodes: m.Nodes = None,
    gpus_per_node: m.GpusPerNode = None,
    nodes_file: m.NodesFile = None,
    placement: m.Placements = None,
    carbon: m.Carbon = None,
    fewest_nodes: m.FewestNodes = False,
    trace: t.Traces = None,
    policy: Policies = None,
    strategy: Strategies = None,
    patience: t.Patience = None,
    schedule_out: ScheduleOut = None,
    runs_out: RunsOut = None,
    format: o.AsTable = None,
    output: o.Output = None,
    load: t.Load = None,
    capacity: t.Capacity = None,
    shift: t.Shift = None,
    shifts: t.Shifts = None,
    seeds: t.Seeds = None,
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
    """Replay past jobs on a simulated cluster, and compare strategies or policies."""
    from fairsteer.service.sources import Sources
    from fairsteer.whatif.compare import Question, answer
    from fairsteer.whatif.figures import summarise
    from fairsteer.whatif.scale import on_fewest_nodes
    from fairsteer.whatif.tables import comparison_csv, comparison_json, comparison_text
    from fairsteer.whatif.trial import Trial

    runner = s.choose_runner(
        jobs, slurm, slurm_partition, slurm_account, slurm_time, slurm_memory, slurm_wait, slurm_folder
    )
    if schedule_out and load not in (None, 1):
        raise InputError(
            "--load replays other jobs than the trace's, so it has no --schedule-out; use --runs-out"
        )
    mix, ways = m.mix_of(nodes_file, placement, carbon, timezone or o.UTC_ZONE)
    nodes, gpus_per_node = m.shape_of(mix, nodes, gpus_per_node, capacity)
    paths = list(dict.fromkeys(policy or ()))
    sources = Sources(
        trace or (), config, store, paths[0] if paths else None, cluster, timezone or o.UTC_ZONE
    )
    sources.reading(columns, delimiter, strict)
    policies = _policies(sources, paths[1:])
    configs = {name: t.steering(sources, each, cycle, lever, loans) for name, each in policies.items()}
    settings, format = next(iter(configs.values())), o.table_format(format, output)
    terms, decision = t.loan_terms(settings, opt_in, checkpoint), t.decision_of(sources)
    strategies = cast("list[Strategy]", list(dict.fromkeys(map(str, strategy or [StrategyName.STEER]))))
    history = t.history_in(sources, start, end)
    base = Trial(
        on_fewest_nodes(history.jobs, gpus_per_node) if fewest_nodes else history.jobs,
        decision,
        strategies[0],
        nodes,
        gpus_per_node,
        patience,
        history.tree,
        settings,
        *terms,
        scheduling=t.scheduling(depth, reservations, user_fairshare),
        mix=mix and replace(mix, labels=sources.classify.labels),
    )
    moves = t.shifts_of(shift, shifts, history, decision)
    question = Question(
        base,
        policies,
        strategies,
        moves,
        seeds or 1,
        load or 1.0,
        bool(schedule_out),
        bool(runs_out),
        configs,
        ways,
    )
    files = ReplayFiles(question.runs, schedule_out, runs_out)
    files.check(
        output,
        [*sources.files, *map(Path, policies), *_own_files(sources), *filter(None, (nodes_file, carbon))],
    )
    warnings = sources.notes.warnings + history.warnings
    if (cycle or lever or loans) and not {"paper", "steer"} & set(strategies):
        warnings.append("--cycle, --lever and --loans bear only on the strategies `paper` and `steer`")
    warn(warnings)
    outcomes = answer(question, runner, s.show_progress)
    warn(later := list(dict.fromkeys(said for outcome in outcomes for said in outcome.score.warnings)))
    files.write(outcomes, history, sources)
    results = summarise(outcomes)
    if format is o.TableFormat.JSON:
        more = {"timezone": sources.zone.key, "history": history.counts, "warnings": warnings + later}
        deliver(as_json(comparison_json(question, results) | more), output)
    elif format is o.TableFormat.CSV:
        if note := zone_note(sources):
            tell(note.rstrip())
        deliver(comparison_csv(results), output)
    else:
        deliver(f"{comparison_text(question, results)}\n\n{zone_note(sources)}".rstrip(), output)


def _policies(sources: "Sources", others: Sequence[Path]) -> dict[str, "Decision"]:
    from fairsteer.whatif.compare import check_policy

    policies = {}
    for each in (sources, *(replace(sources, policy_file=path) for path in others)):
        decision = t.decision_of(each)
        is_stored = not (each.policy_file or each.files) and each.pool.decisions()
        name = "the store's newest" if is_stored else str(each.policy_path())
        check_policy(decision, name)
        policies[name] = decision
    return policies


def _own_files(sources: "Sources") -> list[Path]:
    """The configuration, and the store where it is a file."""
    from fairsteer.settings.config import DEFAULT_STORE, config_path

    uses_config = not (sources.files or sources.store_url) or sources.config_file
    url = sources.store_url or (sources.config.store if uses_config and sources.config else DEFAULT_STORE)
    return [config_path(sources.config_file), Path(url.removeprefix("sqlite:///"))]
