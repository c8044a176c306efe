"""A scheduler whose state a test lays out by hand, under the daemon's real cycle and a real store."""

from pathlib import Path

import yaml

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Node, QueuedJob, Snapshot, Standing
from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.ranking import Ranking
from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.settings.yamlfile import parse_yaml
from fairsteer.store.database import Database
from fairsteer.store.store import Store

START = 1_767_571_200
"""2026-01-05T00:00Z, a Monday."""
DOMAINS = {"ai": 60, "mat": 30, "bio": 10}


def decision(domains=None, **more):
    domains = domains or {name: {"share": share, "accounts": [name]} for name, share in DOMAINS.items()}
    text = yaml.safe_dump({"period": "week", "domains": domains} | more, sort_keys=False)
    return Decision(((0, parse_yaml(text, Path("policy")).validate(Policy)),))


def priority(account):
    return Knob(Kind.ACCOUNT, account, Field.PRIORITY)


def cap(account):
    return Knob(Kind.ACCOUNT, account, Field.GPU_CAP)


class Stage:
    """Every domain has an account, a QOS and a partition of its own name. There is also a CPU partition."""

    def __init__(self, gpus=100, names=DOMAINS, cluster="c"):
        self.cluster = cluster
        self.now = START + 2 * DAY
        self.accounts = dict.fromkeys(names, "root")
        self.nodes = [Node("g", ("gpu", *names), Size(gpus=gpus)), Node("c", ("cpu",), Size(cpus=8))]
        self.values = {}
        for name in names:
            self.values |= {
                priority(name): None,
                cap(name): None,
                Knob(Kind.ACCOUNT, name, Field.FAIRSHARE): 1,
            }
            self.values |= {
                Knob(Kind.QOS, name, Field.PRIORITY): 0,
                Knob(Kind.QOS, name, Field.GPU_CAP): None,
            }
            self.values |= {Knob(Kind.PARTITION, name, Field.PRIORITY): 1}
        self.records, self.queue, self.findings, self.writes, self.windows = {}, [], [], [], []
        self.backlog, self.started, self.loaded, self.hidden, self._ids = 0, 0, "boot", (), 0
        self.signals, self.requeued, self.ranks = [], [], Ranking()

    def _record(self, account, gpus, submit, partition="gpu", **fields):
        self._ids += 1
        job = Job(
            self.cluster,
            str(self._ids),
            submit,
            account,
            "u",
            partition,
            "normal",
            submit,
            size=Size(gpus, 1),
            **fields,
        )
        self.records[job.key] = job
        return job

    def _queued(self, job, standing, **fields):
        fixed = (job.job_id, job.job_id, job.account, job.user, job.partition, job.qos, standing, job.size)
        self.queue.append(QueuedJob(*fixed, job.submit, job.start, job.timelimit, **fields))
        return job

    def ran(self, account, gpus, hours=1.0, ago=0):
        end, seconds = self.now - ago, round(hours * HOUR)
        return self._record(account, gpus, end - seconds, start=end - seconds, end=end, elapsed=seconds)

    def runs(self, account, gpus, since=0, limit=HOUR):
        start = self.now - since
        return self._queued(
            self._record(account, gpus, start, start=start, timelimit=limit), Standing.RUNNING
        )

    def borrows(self, account, gpus, since=2 * HOUR, **fields):
        """A running job whose owner allows a recall."""
        job = self.runs(account, gpus, since, limit=DAY)
        self.alter(job.job_id, **{"qos": "loan", "requeueable": True} | fields)
        return job

    def alter(self, job_id, **fields):
        self.queue = [job._replace(**fields) if job.job_id == job_id else job for job in self.queue]

    def waits(self, account, gpus=1, since=60, standing=Standing.READY, partition="gpu", **fields):
        job = self._record(account, gpus, self.now - since, partition, timelimit=HOUR)
        self.values[Knob(Kind.JOB, job.job_id, Field.SITE_FACTOR)] = 0
        return self._queued(job, standing, **fields)

    def leaves(self, job, **fields):
        self.queue = [queued for queued in self.queue if queued.job_id != job.job_id]
        self.values.pop(Knob(Kind.JOB, job.job_id, Field.SITE_FACTOR), None)
        self.records[job.key] = job._replace(**fields)

    def _as_seen(self, job):
        return job._replace(elapsed=self.now - job.start) if job.start and job.end is None else job

    def jobs_between(self, start, end):
        self.windows.append((start, end))
        alive = (
            j for j in self.records.values() if j.eligible and j.eligible < end and (j.end or end) >= start
        )
        return [self._as_seen(job) for job in alive]

    def jobs_by_id(self, job_ids):
        return [self._as_seen(job) for job in self.records.values() if job.job_id in job_ids]

    def snapshot(self):
        state = (tuple(self.queue), tuple(self.nodes), dict(self.accounts), dict(self.values))
        return Snapshot(
            self.now,
            *state,
            accounting_backlog=self.backlog,
            started=self.started,
            loaded=self.loaded,
            hidden=self.hidden,
        )

    def inspect(self, snapshot, reach):
        return list(self.findings)

    def ranking(self, snapshot, shares=False):
        return self.ranks

    def read(self, knobs):
        return {knob: self.values[knob] for knob in knobs if knob in self.values}

    def write(self, knobs, value):
        if gone := [knob for knob in knobs if knob not in self.values and knob.kind != Kind.JOB]:
            raise SchedulerError(f"no {gone[0]}")
        self.writes += [(knob, value) for knob in knobs]
        self.values |= {knob: value for knob in knobs if knob in self.values}

    def read_job(self, job_id):
        return next((job for job in self.queue if job.job_id == job_id), None)

    def signal(self, job, name):
        self.signals.append((job.job_id, name))

    def requeue(self, job):
        self.requeued.append(job.job_id)
        waits = {"standing": Standing.BLOCKED, "start": None, "requeueable": False, "reason": "BeginTime"}
        self.alter(job.job_id, restarts=job.restarts + 1, **waits)
        for key, run in self.records.items():
            if run.job_id == job.job_id and run.end is None:
                self.records[key] = self._as_seen(run)._replace(end=self.now, state="REQUEUED")


def open_store(folder):
    return Store(Database.open(str(folder / "store.db"), create=True, durable=False), "c")


def steering(stage, store, levers=("account_priority",), policy=None, cluster=(), **config):
    cluster = {"levers": levers if isinstance(levers, dict) else list(levers)} | dict(cluster)
    settings = Config.model_validate({"mode": "enforce", "clusters": {"c": cluster}} | config)
    return Steering(settings, policy or decision(), stage, store, lambda: stage.now, "test")


def stored(jobs):
    """Every record of a JobStore, in order of key."""
    return sorted(JobTable.joined(jobs.overlapping(Span(0, 2**40))), key=lambda job: job.key)
