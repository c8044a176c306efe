"""The graph of jobs that are already in Slurm."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.model.workflow import MOST_EDGES, Charge, Task, Workflow, build_workflow
from fairsteer.model.workflow_jobs import SeenJob, awaited, mark_in

_LEAST_LEFT = 0.1


def time_left(runtime: float, ran: float) -> float:
    """A task that overruns is not over."""
    return max(runtime - ran, _LEAST_LEFT * runtime)


def workflow_of_jobs(queue: Sequence[SeenJob], wanted: Collection[str], now: int) -> Workflow:
    """The wanted jobs, and all that dependencies join to them. Without any wanted, the whole queue."""
    jobs = {job.id: job for job in sorted(queue, key=_age) if job.waits or job.runs}
    named: dict[str, list[str]] = defaultdict(list)
    for id in jobs:
        for name in {id, id.partition("_")[0].partition("+")[0]}:
            named[name].append(id)
    if gone := [name for name in wanted if name not in named]:
        raise InputError(f"job {listed(gone)} neither waits nor runs. `squeue --me` lists those that do.")
    if not jobs:
        raise InputError("you have no jobs that wait or run. Name a workflow's file instead.")
    first = [id for name in wanted for id in named[name]] or list(jobs)
    links = list(islice(_links(jobs, named, {jobs[id].user for id in first}), MOST_EDGES + 1))
    if len(links) > MOST_EDGES:
        raise InputError(f"these jobs have over {MOST_EDGES:,} dependencies, which is too many to plan.")
    kept = _joined(first, links)
    chosen = [job for job in jobs.values() if job.id in kept]
    name = f"job {listed(wanted, 3)}" if wanted else "your jobs"
    workflow = build_workflow(
        name, [_task(job, now) for job in chosen], {pair: 0 for pair in links if pair[0] in kept}
    )
    accounts = {job.account for job in chosen}
    charge = Charge(accounts.pop() if len(accounts) == 1 else "")
    return replace(workflow, charge=charge, notes=tuple(_assumed(chosen)))


def _age(job: SeenJob) -> tuple[bool, list[int]]:
    return job.waits, [int(part) for part in job.id.replace("+", "_").split("_") if part.isdecimal()]


def _links(
    jobs: dict[str, SeenJob], named: dict[str, list[str]], owners: set[str]
) -> Iterator[tuple[str, str]]:
    """A parent that has left the queue has ended, and holds nothing up."""
    namesakes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for id, job in jobs.items():
        earlier = namesakes[job.user, job.name]
        for kind, parent in awaited(job.dependency) if job.waits and job.user in owners else ():
            if kind == "singleton":
                yield from ((other, id) for other in earlier)
                earlier.clear()
            elif kind == "aftercorr" and "_" in id and parent not in jobs:
                yield from ((other, id) for other in named.get(f"{parent}_{id.partition('_')[2]}", ()))
            else:
                yield from ((other, id) for other in named.get(parent, ()))
        earlier.append(id)


def _joined(first: Sequence[str], links: Collection[tuple[str, str]]) -> set[str]:
    neighbours: dict[str, list[str]] = defaultdict(list)
    for parent, child in links:
        neighbours[parent].append(child)
        neighbours[child].append(parent)
    found, unseen = set(first), list(first)
    while unseen:
        new = set(neighbours[unseen.pop()]) - found
        found |= new
        unseen += new
    return found


def _task(job: SeenJob, now: int) -> Task:
    mark = mark_in(job.comment)
    runtime = mark.takes if mark else job.timelimit or 0
    left = time_left(runtime, now - job.start) if job.runs and job.start else runtime
    return Task(job.id, left, max(1, round(job.size.cpus)), round(job.size.gpus), kind=job.name)


def _assumed(jobs: Sequence[SeenJob]) -> Iterator[str]:
    unmarked, waiting = [job for job in jobs if not mark_in(job.comment)], [job for job in jobs if job.waits]
    cases = {
        "taken to use the whole time limit": [job for job in unmarked if job.timelimit],
        "taken to need no time, for want of a time limit": [job for job in unmarked if not job.timelimit],
        "taken to wait for the end of every job in the dependency, though less will do": [
            job for job in waiting if "?" in job.dependency or "after:" in job.dependency
        ],
        "planned as if free to start, though held or waiting for a job that failed": [
            job for job in waiting if job.held or job.reason == "DependencyNeverSatisfied"
        ],
    }
    return (f"job {listed(job.id for job in found)}: {what}" for what, found in cases.items() if found)
