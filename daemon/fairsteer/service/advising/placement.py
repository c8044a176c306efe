"""Placement in the daemon: its levers, its moves, the adapted threshold and the submit filter's table."""

import json
import logging
from contextlib import suppress

from fairsteer.advisers.placement.levers import PartitionsByClass, PreferredPool
from fairsteer.advisers.placement.live import Scene, margin_from
from fairsteer.advisers.placement.rebalance import MOST_WAITING, Rebalancing, adapted, rebalance
from fairsteer.advisers.placement.table import table_rows, table_text
from fairsteer.control.levers.base import Ground, Lever
from fairsteer.control.loans import protection
from fairsteer.errors import StoreError
from fairsteer.files import save
from fairsteer.model import classes as job_classes
from fairsteer.model.actions import Action
from fairsteer.model.advice import Advice
from fairsteer.model.cluster import Snapshot, Standing, prefer_knob
from fairsteer.model.forecast import DEMAND, DemandForecast
from fairsteer.model.knobs import Knob
from fairsteer.model.loans import Wanted
from fairsteer.model.plan import Status
from fairsteer.model.text import counted
from fairsteer.model.times import DAY, HOUR, Span, show_duration
from fairsteer.policy.matching import partition_in_scope
from fairsteer.service.advising.chore import Chore, Work
from fairsteer.settings.advisers.classify import Labels
from fairsteer.settings.advisers.placement import Placement
from fairsteer.settings.config import Config
from fairsteer.store.store import Store

log = logging.getLogger("fairsteer")
ADVICE = "placement"
TABLE_CHECK = "submit-table"
"""The finding that Slurm could refuse a job for a preference set at submission."""
_TABLE_LASTS = 3
"""In cycles, and at least a minute."""
_REMEMBERED = 5_000


def settings_of(config: Config) -> Placement:
    return config.advisers.placement or Placement()


def _labels(config: Config) -> Labels:
    return config.advisers.classify.labels if config.advisers.classify else Labels()


def _classes(config: Config, store: Store | None, now: int) -> job_classes.Classes:
    advice = store.advice.get(job_classes.ADVICE) if store and config.advisers.classify else None
    fresh = advice and now - advice.made < max(DAY, 2 * config.cycle)
    return job_classes.Classes.from_bytes(advice.content) if advice and fresh else job_classes.Classes()


def scene_of(config: Config, snapshot: Snapshot, store: Store | None) -> Scene:
    """Without stored classes a job's request decides, and without a forecast there is no margin."""
    demand = store.advice.get(DEMAND) if store and config.advisers.forecast else None
    margin = margin_from(DemandForecast.from_bytes(demand.content) if demand else None, snapshot.taken)
    classes = _classes(config, store, snapshot.taken)
    return Scene(snapshot, settings_of(config), classes, _labels(config), margin)


def levers(config: Config, ground: Ground, store: Store | None) -> list[Lever]:
    settings = config.cluster.levers.job_placement
    assert settings
    scene = scene_of(config, ground.queue.snapshot, store)
    return [PreferredPool(ground, scene, settings.jobs, _given_up(ground.queue.snapshot, store))]


def class_levers(config: Config, ground: Ground, store: Store | None) -> list[Lever]:
    chosen = config.cluster.levers
    assert chosen.class_priority
    scene = scene_of(config, ground.queue.snapshot, store)
    return [PartitionsByClass(ground, scene, chosen.class_priority, bool(chosen.partition_priority))]


def _given_up(snapshot: Snapshot, store: Store | None) -> set[Knob]:
    """A preference that was refused, or had to be taken back, is not tried again."""
    waiting = [job.detail.submit for job in snapshot.queue if job.standing is not Standing.RUNNING]
    if not (store and waiting):
        return set()
    entries = store.journal.entries(_REMEMBERED, min(waiting), lever=PreferredPool.name, action=Action.STEER)
    return {
        e.change.knob for e in entries if e.change and (e.change.new is None or e.status == Status.FAILED)
    }


def threshold(config: Config, store: Store | None) -> tuple[float, int]:
    """The upper threshold, and when it was last adapted. A new setting starts it afresh."""
    configured, advice = settings_of(config).rebalance.high, store.advice.get(ADVICE) if store else None
    with suppress(ValueError, TypeError, LookupError, ArithmeticError):
        state = json.loads(advice.content if advice else b"")
        if state["configured"] == configured and 0 < state["high"] <= 1:
            return float(state["high"]), int(state["adapted"])
    return configured, 0


def moves_due(config: Config, ground: Ground, store: Store) -> list[Wanted]:
    """For the loans lever to requeue. A fault here costs only the moves."""
    try:
        return _moves(config, ground, store) if settings_of(config).rebalance.requeue else []
    except StoreError:
        raise
    except Exception:
        log.exception("a fault in fairsteer; steering goes on without moving jobs")
        return []


def _moves(config: Config, ground: Ground, store: Store) -> list[Wanted]:
    """Only a job that already prefers its new pool would go there, and only while no other waits for room."""
    snapshot, loans = ground.queue.snapshot, config.cluster.levers.loans
    if not (loans and snapshot.detailed) or any(map(ground.queue.wants_room, snapshot.queue)):
        return []
    ours = {
        k: str(h.written)
        for k, h in ground.holdings.items()
        if h.lever == PreferredPool.name and not h.yielded
    }
    jobs = {
        j.job_id: j
        for j in snapshot.queue
        if prefer_knob(j) in ours and not protection(j, loans, snapshot.taken)
    }
    if not jobs:
        return []
    scene, tasks = scene_of(config, snapshot, store), []
    for job in jobs.values():
        task, preferred = scene.task(job), scene.having("feature", ours[prefer_knob(job)].split("|"))
        if task.allowed is not None and not preferred[list(task.on)].any():
            tasks.append(task._replace(allowed=task.allowed & preferred))
    wanted = []
    for move in rebalance(scene.fleet, tasks, [], threshold(config, store)[0]).moves:
        if move.why != "empty":
            job = jobs[move.job]
            sooner = show_duration(move.saved - move.cost)
            reason = f"on a node such as {move.target} it should end {sooner} sooner"
            wanted.append(Wanted(job, ground.queue.matcher.name_of(job), reason, job.job_id))
    return wanted


def chores(config: Config) -> list[Chore]:
    wanted = config.advisers.placement or config.cluster.levers.job_placement
    return [Chore(ADVICE, advise, fallback="the configured thresholds")] if wanted else []


def advise(work: Work) -> Advice:
    config, settings = work.config, settings_of(work.config)
    scene = scene_of(config, work.snapshot, work.store)
    table = _write_table(work, scene)
    high, since = threshold(config, work.store)
    if not 0 <= work.now - since < HOUR:
        high, since = (
            adapted(high, *_missed(work, settings.rebalance.wait_goal), settings.rebalance),
            work.now,
        )
    state = {"configured": settings.rebalance.high, "high": high, "adapted": since}
    if work.snapshot.detailed:
        note = _summary(rebalance(scene.fleet, scene.running(), scene.waiting()[:MOST_WAITING], high))
    else:
        note = "It has no details of jobs and nodes, which only Slurm's commands give."
    content = json.dumps(state).encode()
    return Advice(ADVICE, work.now, settings.scoring, f"{note} {table}".strip(), content=content)


def _missed(work: Work, goal: int) -> tuple[int, int]:
    """Of the jobs that started in the last hour or reached the goal in it: those past the goal, and all."""
    missed = jobs = 0
    hour = Span(work.now - HOUR, work.now + 1)
    for piece in work.store.jobs.overlapping(hour):
        start, eligible = piece.numbers("start"), piece.numbers("eligible")
        started = (hour.start <= start) & (start < hour.end)
        stuck = (
            ~piece.has("start") & ~piece.has("end") & ~piece.flags("blocked") & (work.now - eligible > goal)
        )
        missed += int((started & (start - eligible > goal) | stuck).sum())
        jobs += int((started | stuck).sum())
    return missed, jobs


def _summary(advice: Rebalancing) -> str:
    nodes = len(advice.power_down) + len(advice.drain)
    return (
        f"A node counts as overloaded above {advice.high:.0%}. `fairsteer place` advises "
        f"{counted(len(advice.moves), 'move')}, and {counted(nodes, 'node')} to power down."
    )


def _write_table(work: Work, scene: Scene) -> str:
    """It is empty whenever the lever itself would not write. Returns a sentence for `status`."""
    config, lever = work.config, work.config.cluster.levers.job_placement
    if not (lever and lever.table):
        return ""
    cycle = work.store.cycles.last(measured=True)
    findings = [f for f in (cycle.findings if cycle else ()) if f.lever in (None, PreferredPool.name)]
    reasons = {
        "the mode is shadow": config.mode != "enforce",
        "writing is paused": work.store.jobs.marks().paused,
        "`fairsteer doctor` objects": not cycle or any(f.blocks or f.check == TABLE_CHECK for f in findings),
    }
    why = next((reason for reason, holds in reasons.items() if holds), "")
    names = sorted({name for node in work.snapshot.nodes for name in node.partitions})
    inside = [name for name in names if partition_in_scope(work.term.policy.scope, name)]
    rows = () if why else table_rows(scene, _classes(config, work.store, work.now), _labels(config), inside)
    save(table_text(work.now + max(_TABLE_LASTS * config.cycle, 60), rows).encode(), lever.table)
    return (
        f"The submit filter's table is empty, as {why}." if why else "The submit filter's table is in force."
    )
