"""Audits a finished schedule against the model's rules. It shares no logic with the engine, on purpose."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from fairsteer.advisers.workflow.scenario import Episode, RunRecord, Schedule
from fairsteer.errors import FairsteerError


class Violation(NamedTuple):
    rule: str
    detail: str


def violations(episode: Episode, schedule: Schedule) -> list[Violation]:
    """Empty if the schedule could have happened, and its scores are its own."""
    if found := list(_assignment(episode, schedule)):
        return found
    checks = (_dependencies, _transfers, _durations, _lifetimes, _slot_loads, _host_loads, _scores)
    return [violation for check in checks for violation in check(episode, schedule)]


def refuse(found: Sequence[Violation]) -> None:
    if found:
        raise FairsteerError(f"a schedule is unsound, a fault in fairsteer: {found[0].detail}")


def before(moment: Any, other: Any) -> Any:
    """By more than rounding explains. It takes numbers or arrays."""
    return moment < other - 1e-6 - 1e-12 * abs(other)


def _name(run: RunRecord) -> str:
    return f"task {run.task} of workflow {run.flow}"


def _assignment(episode: Episode, schedule: Schedule) -> Iterator[Violation]:
    times = Counter((run.flow, run.task) for run in schedule.runs)
    for flow, request in enumerate(episode.requests):
        times.subtract((flow, task) for task in range(len(request.workflow.tasks)))
    for (flow, task), extra in times.items():
        if extra:
            yield Violation("assignment", f"task {task} of workflow {flow} does not run exactly once")


def _dependencies(episode: Episode, schedule: Schedule) -> Iterator[Violation]:
    runs = {(run.flow, run.task): run for run in schedule.runs}
    for run in schedule.runs:
        if before(run.assigned, episode.arrivals[run.flow]) or before(run.start, run.assigned):
            yield Violation("arrival", f"{_name(run)} is dealt with before it is there")
    for flow, request in enumerate(episode.requests):
        for edge in request.workflow.edges:
            if before((child := runs[flow, edge.child]).assigned, runs[flow, edge.parent].end):
                yield Violation("dependency", f"{_name(child)} does not wait for task {edge.parent}")


def _transfers(episode: Episode, schedule: Schedule) -> Iterator[Violation]:
    """A transfer begins once the task is assigned and its host is up, and shares the link as it is then."""
    platform = episode.platform
    slot_of = {(run.flow, run.task): run.slot for run in schedule.runs}
    under_way: dict[int, list[float]] = defaultdict(list)
    for run in sorted(schedule.runs, key=lambda run: run.assigned):
        host = schedule.slots[run.slot].host
        begin = max(run.assigned, schedule.hosts[host].on + platform.host_boot)
        under_way[host] = [end for end in under_way[host] if before(begin, end)]
        near = far = 0.0
        for edge in episode.requests[run.flow].workflow.incoming[run.task]:
            source = slot_of[run.flow, edge.parent]
            if schedule.slots[source].host != host:
                far = max(far, edge.bytes * (len(under_way[host]) + 1) / platform.between_hosts)
            elif source != run.slot:
                near = max(near, edge.bytes / platform.within_host)
        if far:
            under_way[host].append(begin + far)
        if before(run.start, begin + max(near, far)):
            yield Violation("transfer", f"{_name(run)} starts before its inputs have come")


def _nominal(episode: Episode, schedule: Schedule, run: RunRecord) -> float:
    slot = schedule.slots[run.slot]
    work = episode.requests[run.flow].workflow.tasks[run.task].runtime
    return work / slot.type.speed / schedule.hosts[slot.host].type.speed


def _durations(episode: Episode, schedule: Schedule) -> Iterator[Violation]:
    for run in schedule.runs:
        end = run.start + _nominal(episode, schedule, run) * schedule.paces[run.flow][run.task]
        if before(run.end, end) or before(end, run.end):
            yield Violation("duration", f"{_name(run)} ends at {run.end}, not at {end}")


def _lifetimes(episode: Episode, schedule: Schedule) -> Iterator[Violation]:
    platform = episode.platform
    for number, slot in enumerate(schedule.slots):
        host = schedule.hosts[slot.host]
        if before(slot.opened, host.on) or before(host.off, slot.closed):
            yield Violation("lifetime", f"slot {number} is open while its host is off")
    for run in schedule.runs:
        slot = schedule.slots[run.slot]
        usable = max(slot.opened, schedule.hosts[slot.host].on + platform.host_boot) + platform.slot_boot
        if before(run.start, usable) or before(slot.closed, run.end):
            yield Violation("lifetime", f"{_name(run)} runs while its slot is not up")


def _peak(spans: Iterable[tuple[float, float, int]]) -> int:
    level = peak = 0
    for _, step in sorted(edge for start, end, size in spans for edge in ((start, size), (end, -size))):
        level += step
        peak = max(peak, level)
    return peak


def _slot_loads(episode: Episode, schedule: Schedule) -> Iterator[Violation]:
    by_slot: dict[int, list[RunRecord]] = defaultdict(list)
    for run in schedule.runs:
        by_slot[run.slot].append(run)
    for slot, runs in by_slot.items():
        in_turn = sorted((run.start, run.end) for run in runs)
        if any(before(second[0], first[1]) for first, second in pairwise(in_turn)):
            yield Violation("overlap", f"slot {slot} runs two tasks at once")
        if _peak((run.assigned, run.end, 1) for run in runs) > 2:
            yield Violation("queue", f"slot {slot} has more than one task waiting")


def _host_loads(episode: Episode, schedule: Schedule) -> Iterator[Violation]:
    by_host = defaultdict(list)
    for slot in schedule.slots:
        by_host[slot.host].append(slot)
    for number, slots in by_host.items():
        host = schedule.hosts[number].type
        if _peak((slot.opened, slot.closed, slot.type.cores) for slot in slots) > host.cores:
            yield Violation("cores", f"host {number} has too few cores for its slots")
        if _peak((slot.opened, slot.closed, slot.type.memory_gb) for slot in slots) > host.memory_gb:
            yield Violation("memory", f"host {number} has too little memory for its slots")


def _scores(episode: Episode, schedule: Schedule) -> Iterator[Violation]:
    ends = [0.0] * len(episode.requests)
    busy, nominal = [0.0] * len(schedule.slots), [0.0] * len(schedule.slots)
    for run in schedule.runs:
        ends[run.flow] = max(ends[run.flow], run.end)
        busy[run.slot] += run.end - run.start
        nominal[run.slot] += _nominal(episode, schedule, run)
    dues = [at + request.deadline for at, request in zip(episode.arrivals, episode.requests, strict=True)]
    found = {
        "met": sum(end <= due for end, due in zip(ends, dues, strict=True)),
        "utilisation": sum(busy) / sum(slot.closed - slot.opened for slot in schedule.slots),
        "joules": _joules(episode, schedule, busy, nominal),
    }
    for score, value in found.items():
        if not math.isclose(value, getattr(schedule, score), rel_tol=1e-6, abs_tol=1e-9):
            yield Violation(score, f"{getattr(schedule, score)} is claimed, and the records give {value}")


def _joules(episode: Episode, schedule: Schedule, busy: Sequence[float], nominal: Sequence[float]) -> float:
    platform = episode.platform
    total = sum(platform.static * host.type.watts * (host.off - host.on) for host in schedule.hosts)
    for slot, ran, worked in zip(schedule.slots, busy, nominal, strict=True):
        host = schedule.hosts[slot.host].type
        power = (1 - platform.static) * host.watts * slot.type.cores / host.cores
        total += power * worked + power * platform.idle * (slot.closed - slot.opened - ran)
    return total
