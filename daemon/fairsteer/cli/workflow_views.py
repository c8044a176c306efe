"""A workflow's plan and a run's progress, as sentences and as JSON."""

from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from fairsteer.model.text import counted, hours_of, listed, show_hours
from fairsteer.model.times import iso, show_duration, show_moment
from fairsteer.reports.gantt import label_of, short
from fairsteer.reports.tables import percent
from fairsteer.reports.wording import things
from fairsteer.service.workflows.planning import Planned
from fairsteer.service.workflows.progress import Progress, State

if TYPE_CHECKING:
    from fairsteer.service.workflows.share import Share

_MOST_TOLD = 10


def _at(moment: float, zone: tzinfo) -> str:
    return f"{show_moment(round(moment), zone)} {zone}"


def _chance(chance: float) -> str:
    """It comes from some hundred draws, which cannot show that a thing is certain."""
    return (
        "under 5%" if chance < 0.05 else "over 95%" if chance > 0.95 else f"about {5 * round(20 * chance)}%"
    )


def plan_lines(planned: Planned, share: "Share | None", zone: tzinfo) -> Iterator[str]:
    workflow, plan = planned.workflow, planned.plan
    gpus = f"{show_hours(workflow.gpu_hours)} GPU-hours" if workflow.gpu_hours else "no GPUs"
    cpus = f"{show_hours(workflow.cpu_hours)} CPU-hours"
    yield f"{workflow.name}: {counted(len(workflow.tasks), 'task')}, needing {gpus} and {cpus}"
    expected, likely, safe = map(show_duration, (plan.makespan, planned.likely, planned.safe))
    yield (
        f"If every task takes its expected time, it ends after {expected}. "
        f"It ends within {likely} half of the time, and within {safe} nine times in ten."
    )
    if planned.deadline is None:
        yield "It has no deadline. Add --deadline for the chance of meeting one."
    elif planned.deadline < 0:
        yield f"Its deadline, {_at(planned.start + planned.deadline, zone)}, has passed."
    else:
        moment = f", at {_at(workflow.due, zone)}," if workflow.due else ""
        due = f"the deadline{moment} in {show_duration(planned.deadline)}"
        yield f"The chance of meeting {due} is {_chance(plan.chance)}."
    path = [short(label_of(workflow, at)) for at in plan.timing.critical_path]
    shown = path if len(path) <= _MOST_TOLD else [*path[:4], f"{len(path) - 8:,} more", *path[-4:]]
    yield f"The critical path takes {show_duration(plan.timing.length)}: {' > '.join(shown)}."
    yield _assumed(planned)
    if share:
        yield _share_line(share, planned)


def _assumed(planned: Planned) -> str:
    given = planned.conditions
    limits = zip(("task", "CPU", "GPU"), (given.tasks, given.cpus, given.gpus), strict=True)
    room = " and ".join(counted(most, what) for what, most in limits if most)
    return (
        f"This assumes {f'up to {room} at once' if room else 'room for every task that is ready'}, "
        f"{f'a wait of {show_duration(given.wait)} for each job' if given.wait else 'no wait in the queue'}, "
        f"and run times that vary by {given.noise:.0%}."
    )


def _share_line(share: "Share", planned: Planned) -> str:
    unit, end = hours_of(share.resource), _at(share.period.end, share.zone)
    said = f"Domain {share.domain} has a target of {percent(share.target)}"
    if share.remaining is None:
        each = f"{show_hours(share.for_each)} {unit} for each of the cluster's {things(share.resource)}"
        return f"{said}, which until {end} is {each}. Add --cluster-size for the total."
    left = f"{show_hours(share.remaining)} {unit} left until {end}"
    said += f", and {left}" + (", if it is on target so far." if share.delivered is None else ".")
    if not share.needed:
        return said
    if share.needed <= share.remaining:
        said += f" The workflow needs {percent(share.needed / share.remaining)} of that."
    else:
        over = show_hours(share.needed - share.remaining)
        said += f" The workflow needs {over} more, and will wait behind other domains for those."
    later = planned.start + planned.plan.makespan > share.period.end
    return said + (" Part of it falls in the next period." if later else "")


def plan_json(planned: Planned, share: "Share | None") -> dict[str, Any]:
    workflow, plan, timing = planned.workflow, planned.plan, planned.plan.timing
    timed = planned.deadline is not None
    return {
        "name": workflow.name,
        "method": plan.method,
        "gpu_hours": workflow.gpu_hours,
        "cpu_hours": workflow.cpu_hours,
        "makespan": plan.makespan,
        "makespan_p50": planned.likely,
        "makespan_p90": planned.safe,
        "deadline": planned.deadline,
        "chance": planned.chance,
        "critical_path": [workflow.tasks[at].id for at in timing.critical_path],
        "critical_path_length": timing.length,
        "share": share and _share_json(share),
        "tasks": [
            {
                "id": task.id,
                "after": [workflow.tasks[edge.parent].id for edge in workflow.incoming[at]],
                "cpus": task.cpus,
                "gpus": task.gpus,
                "start": plan.starts[at],
                "end": plan.ends[at],
                "latest_start": timing.latest_start[at] if timed else None,
                "sub_deadline": plan.sub_deadlines[at] if timed else None,
            }
            for at, task in enumerate(workflow.tasks)
        ],
    }


def _share_json(share: "Share") -> dict[str, Any]:
    unknown = share.needed is None or share.remaining is None
    return {
        "domain": share.domain,
        "resource": share.resource,
        "period_end": iso(share.period.end, share.zone),
        "target_share": share.target,
        "needed_hours": share.needed,
        "delivered_hours": share.delivered,
        "remaining_hours": share.remaining,
        "fits": None if unknown else (share.needed or 0) <= (share.remaining or 0),
    }


def _counts(progress: Progress) -> dict[str, int]:
    counts = Counter(progress.states) + Counter({State.DONE: len(progress.attempt.record.done_before)})
    return {state.value: counts[state] for state in State if counts[state]}


def _met(progress: Progress) -> bool | None:
    due = progress.attempt.record.workflow.due
    if due is None or progress.outcome == "unknown":
        return None
    if progress.outcome == "done":
        return (progress.ended or progress.now) <= due
    return False if progress.now > due or progress.outcome in ("failed", "cancelled") else None


def _blocks(progress: Progress, at: int) -> list[str]:
    workflow = progress.attempt.record.workflow
    return [workflow.tasks[later].id for later in workflow.descendants(at)]


def _why(progress: Progress, at: int) -> str:
    job = progress.jobs[at]
    assert job is not None
    words = {"TIMEOUT": "it reached its time limit", "CANCELLED": "it was cancelled", "FAILED": job.exit}
    return words.get(job.state) or job.state.lower().replace("_", " ")


def progress_lines(progress: Progress, zone: tzinfo) -> Iterator[str]:
    attempt, counts = progress.attempt, _counts(progress)
    workflow = attempt.record.workflow
    parts = ", ".join(f"{count:,} {state}" for state, count in counts.items())
    yield f"{workflow.name}: {progress.outcome}. Of {counted(sum(counts.values()), 'task')}: {parts}."
    yield from _outlook(progress, zone)
    for at in progress.failures[:_MOST_TOLD]:
        blocked = _blocks(progress, at)
        blocks = f"{counted(len(blocked), 'task')}: {listed(blocked, _MOST_TOLD)}" if blocked else "nothing"
        task = f"Task {workflow.tasks[at].id} (job {progress.ids[at]})"
        yield f"{task} failed: {_why(progress, at)}. It blocks {blocks}."
        if attempt.log(at).exists():
            yield f"  Its output is in {attempt.log(at)}"
    if more := progress.failures[_MOST_TOLD:]:
        yield f"{len(more):,} more failed, which --format json lists."
    if progress.failures and not progress.cancelled:
        yield "Once the rest has ended, `fairsteer workflow submit --retry` runs the tasks that are not done."


def _outlook(progress: Progress, zone: tzinfo) -> Iterator[str]:
    workflow = progress.attempt.record.workflow
    due, ended = workflow.due, progress.ended

    def named(tasks: list[int]) -> str:
        return listed(workflow.tasks[at].id for at in tasks)

    if progress.outcome == "interrupted":
        yield "Its submission is under way or was cut short. Give the same `submit` again to finish it."
    elif progress.outcome == "done" and ended:
        margin = f", {show_duration(abs(due - ended))} {'before' if ended <= due else 'after'}" if due else ""
        yield f"It ended at {_at(ended, zone)}{margin and f'{margin} its deadline'}."
    elif rest := progress.rest:
        end = _at(progress.now + rest.likely, zone)
        yield f"It should end in about {show_duration(rest.likely)}, at {end}."
        if due and due < progress.now:
            yield f"Its deadline, {_at(due, zone)}, has passed."
        elif due:
            yield f"The chance of meeting its deadline, {_at(due, zone)}, is {_chance(rest.chance or 0)}."
        if progress.behind:
            yield f"Behind their sub-deadlines: {named(progress.behind)}."
    aside = " The estimate does not allow for that." if progress.rest else ""
    for reason, tasks in progress.obstacles.items() if progress.released else ():
        yield f"Slurm will not start {named(tasks)} for now, and its reason is {reason}.{aside}"
    if unknown := progress.having(State.UNKNOWN):
        yield f"Slurm does not say what became of {named(unknown)}."


def progress_json(progress: Progress) -> dict[str, Any]:
    attempt, rest, behind = progress.attempt, progress.rest, set(progress.behind)
    record, tasks = attempt.record, attempt.record.workflow.tasks

    def moment(seconds: float | None) -> str | None:
        return iso(round(seconds)) if seconds else None

    return {
        "name": record.workflow.name,
        "dir": str(attempt.root),
        "attempt": attempt.number,
        "outcome": progress.outcome,
        "counts": _counts(progress),
        "submitted": moment(record.submitted),
        "deadline": moment(record.workflow.due),
        "deadline_met": _met(progress),
        "chance": rest.chance if rest else None,
        "expected_end": moment(progress.now + rest.likely) if rest else None,
        "ended": moment(progress.ended),
        "failures": [
            {"id": tasks[at].id, "why": _why(progress, at), "blocks": _blocks(progress, at)}
            for at in progress.failures
        ],
        "tasks": [
            {
                "id": tasks[at].id,
                "job": progress.ids[at],
                "state": progress.states[at],
                "reason": job.reason if job and job.waits else None,
                "start": moment(job.start) if job else None,
                "end": moment(job.end) if job else None,
                "sub_deadline": moment(record.mark(at).due),
                "behind": at in behind,
                "log": str(attempt.log(at)),
            }
            for at, job in enumerate(progress.jobs)
        ],
    }
