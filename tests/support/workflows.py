"""Workflows to run, ways to follow them, and a Slurm made of a list."""

import json
import os
import time
from unittest import mock

import yaml

from fairsteer.errors import SchedulerError
from fairsteer.model.workflow import Task, build_workflow
from fairsteer.model.workflow_jobs import SeenJob
from support import cli


def graph(*chains, runtime=10, **more):
    """From chains such as "a b d" and "a c d"."""
    words = [chain.split() for chain in chains]
    ids = dict.fromkeys(id for chain in words for id in chain)
    links = {(chain[at], chain[at + 1]): 0 for chain in words for at in range(len(chain) - 1)}
    return build_workflow("w", [Task(id, runtime, command=("run", id)) for id in ids], links, **more)


def fans(*widths):
    """Each task's parents, in levels of these widths. A task waits for up to two of the level before."""
    parents, before = {}, []
    for level, width in enumerate(widths):
        names = [f"l{level}-{n}" for n in range(width)]
        for n, name in enumerate(names):
            parents[name] = before[n::width] if width < len(before) else before[n % max(len(before), 1) :][:2]
        before = names
    return parents


def write_workflow(path, tasks, **more):
    path.write_text(yaml.safe_dump({**more, "tasks": tasks}, sort_keys=False))
    return path


def as_user(slurm):
    """Inside it, this process has the environment of a user of that testbed, and no configuration."""
    return mock.patch.dict(os.environ, slurm.env, clear=True)


def status(path):
    return json.loads(cli.run("workflow", "status", path, "--format", "json").out)


def until_over(path, seconds=120):
    deadline = time.monotonic() + seconds
    while not (now := status(path))["ended"]:
        assert time.monotonic() < deadline, now
        time.sleep(1)
    return now


class ListSlurm:
    """Stands in for `OwnJobs`. Like Slurm, it takes a dependency on a job that it has forgotten as met."""

    uid = 1000

    def __init__(self):
        self.jobs, self.requests, self.forgotten, self.ran = {}, {}, set(), []
        self.name, self.now, self.accounting, self.refuses = "c", 1_800_000_000, True, lambda request: False

    def cluster(self):
        return self.name

    def submit_held(self, request):
        if self.refuses(request):
            raise SchedulerError("`sbatch` failed: Invalid partition name specified.")
        id = str(100 + len(self.jobs))
        self.jobs[id] = SeenJob(id, request.name, "PENDING", comment=str(request.mark), held=True)
        self.requests[id] = request
        return id

    def release(self, ids):
        for id in ids:
            self.alter(id, held=False)

    def cancel(self, jobs):
        for job in jobs:
            if self.jobs[job.id].waits or self.jobs[job.id].runs:
                self.alter(job.id, state="CANCELLED", end=self.now, held=False)

    def queue(self, uid):
        return [job for id, job in self.jobs.items() if id not in self.forgotten]

    def accounted(self, ids, uid, since):
        if ids and not self.accounting:
            raise SchedulerError("Slurm accounting storage is disabled")
        return [self.jobs[id]._replace(comment="") for id in ids if id in self.jobs]

    def alter(self, id, **fields):
        self.jobs[id] = self.jobs[id]._replace(**fields)

    def work(self, failing=(), most=10**6):
        """Runs what can run, ten seconds each."""
        for id, request in list(self.requests.items()):
            states = {self.jobs[parent].state for parent in request.after if parent not in self.forgotten}
            if not self.jobs[id].waits or self.jobs[id].held or len(self.ran) >= most:
                continue
            if states & {"FAILED", "CANCELLED"}:
                self.cancel([self.jobs[id]])
            elif states <= {"COMPLETED"}:
                self.ran.append(request.task.id)
                how = {"state": "FAILED", "exit": "exit status 3"} if request.task.id in failing else {}
                self.alter(id, start=self.now, end=self.now + 10, **{"state": "COMPLETED"} | how)
                self.now += 10

    def forget(self):
        self.work(most=0)
        self.forgotten |= {id for id, job in self.jobs.items() if job.end}

    @property
    def live(self):
        return [job for job in self.jobs.values() if job.waits or job.runs]
