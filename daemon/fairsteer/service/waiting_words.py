"""The sentences about a waiting job. They are for a researcher, and name no other user or job."""

from collections.abc import Iterator

from fairsteer.control.cap_owner import Limit
from fairsteer.control.line import Line, Verdict
from fairsteer.control.points import Points
from fairsteer.model.cluster import QueuedJob, Traits
from fairsteer.model.knobs import Kind
from fairsteer.model.ranking import Factor
from fairsteer.model.text import counted
from fairsteer.model.times import show_duration

RECALLED = (
    "Yes: it ran on loaned GPUs, and fairsteer put it back in the queue to free them for another domain."
)
COOLING = "Slurm makes a requeued job pause briefly before it can start again."
_THROUGH = {
    Factor.ACCOUNT: "through its account",
    Factor.QOS: "through its QOS",
    Factor.PARTITION: "through its partition",
    Factor.FAIRSHARE: "through fairshare",
    Factor.JOB: "on the job itself",
    Factor.DOMAIN: "through its domain",
}
_BLOCKS = {
    **dict.fromkeys(("jobheld", "held"), "it is on hold"),
    "depend": "it depends on another job",
    **dict.fromkeys(("begintime", "waiting"), "its start time has not come"),
    "suspended": "it is suspended",
    "jobarraytasklimit": "its array is running as many tasks as it may",
    **dict.fromkeys(("assoc", "qos", "max", "would exceed"), "a limit that the site set holds it back"),
}


def blocked(job: QueuedJob, traits: Traits) -> str:
    known = (why for start, why in _BLOCKS.items() if job.reason.lower().startswith(start))
    why = next(known, f"{traits.name} would not start it even on an empty cluster")
    return f"No: {why}, whatever its priority."


def answer(verdict: Verdict | None, job: QueuedJob, line: Line, gap: str, *, line_seen: bool) -> str:
    if verdict is Verdict.UNKNOWN:
        return f"Cannot tell: {gap}."
    if line.limit and not line.limit.ours:
        return "No: a limit on GPUs that the site set holds it back."
    if line.limit and gap:
        return "Partly, at least: a limit on GPUs that fairsteer set holds it back."
    if line.limit:
        cause = "a limit on GPUs that fairsteer set holds it back"
    elif line.place <= line.unsteered_place:
        cause = f"steering has put {counted(line.put_ahead, 'job')} ahead of it"
    else:
        cause = f"steering has moved it back by {counted(line.place - line.unsteered_place, 'place')}"
    if verdict is Verdict.YES:
        return f"Yes: {cause}, and enough GPUs are free that it could otherwise start."
    if verdict is Verdict.PARTLY:
        return f"Partly: {cause}, but it would be waiting now anyway, {_anyway(job, line)}."
    if verdict is Verdict.HELPS:
        gain = counted(line.unsteered_place - line.place, "place")
        return f"No, steering helps it: it has been moved forward by {gain}."
    if line.place == 1 and line_seen:
        return "No: it is first in line, and waits only for the resources that it asked for."
    return "No: steering has not changed its place in line."


def _anyway(job: QueuedJob, line: Line) -> str:
    if line.free_gpus < job.size.gpus:
        return "as too few GPUs are free" if line.free_gpus else "as no GPU is free"
    return "behind other jobs" if line.unsteered_place > 1 else "unless all that it needs is free"


def limit(job: QueuedJob, found: Limit | None, counts_known: bool) -> Iterator[str]:
    if found and found.knob:
        whose = "QOS" if found.knob.kind == Kind.QOS else found.knob.kind
        use = f"; they hold {found.in_use:,.0f}, and it asks for {job.size.gpus:,.0f}" if counts_known else ""
        yield f"Jobs of {whose} {found.knob.name} may hold {counted(found.gpus, 'GPU')} at once{use}."


def priority(points: Points) -> Iterator[str]:
    change = points.now - points.unsteered
    if not change:
        yield f"Its priority is {points.now:,}, the same as without steering."
        return
    parts = {_THROUGH[factor]: round(n) for factor, n in points.by_factor.items() if round(n)}
    how = ", ".join(f"{n:+,} {way}" for way, n in parts.items()) if len(parts) > 1 else "".join(parts)
    deed = f"{'adds' if change > 0 else 'takes away'} {counted(abs(change), 'point')}"
    yield (
        f"Its priority is {points.now:,}, and would be {points.unsteered:,} without steering, which "
        f"{deed}{f' ({how})' if how else ''}."
    )


def bounded(points: Points, most: int) -> str:
    others = points.now - points.unsteered
    rest = f", and by {others:+,} in other ways" if others else ""
    return (
        f"Its priority is {points.now:,}. Steering has changed that by at most {counted(most, 'point')} "
        f"through fairshare{rest}."
    )


def place(job: QueuedJob, line: Line, traits: Traits, compared: bool) -> Iterator[str]:
    now = f"{'Apart from that limit, it' if line.limit else 'It'} is number {line.place:,} of {line.length:,}"
    other = (
        "have the same place" if line.place == line.unsteered_place else f"be number {line.unsteered_place:,}"
    )
    without = f"; without steering it would {other}"
    yield f"{now} in line for the nodes of {traits.partition} {line.partition}{without if compared else ''}."
    if compared and line.lead:
        least, most = line.lead
        lead = counted(most, "point") if least == most else f"{least:,} to {most:,} points"
        them, past = ("that job", "it") if line.put_ahead == 1 else ("each", "them all")
        yield (
            f"Steering has put {counted(line.put_ahead, 'job')} ahead of it, by giving {them} {lead} more "
            f"than this one. It is {counted(line.to_pass, 'point')} short of passing {past}."
        )
    if compared and line.put_behind:
        yield f"Steering has put {counted(line.put_behind, 'job')} behind it."
    if line.in_higher_tiers:
        yield (
            f"Ahead of it, the site's own order of partitions puts {counted(line.in_higher_tiers, 'job')} "
            "first, whatever the priorities."
        )
    if job.size.gpus:
        yield f"It asks for {counted(job.size.gpus, 'GPU')}, with {line.free_gpus:,.0f} free."


def coming(points: int, period: int) -> str:
    return (
        f"Slurm has not yet applied the latest settings to it. Within {show_duration(period)} its priority "
        f"should {'rise' if points > 0 else 'fall'} by {counted(abs(points), 'point')}."
    )
