"""PBS, through its commands, its accounting logs and `resource_group`."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import QueuedJob, ShareTree, Snapshot, Traits
from fairsteer.model.findings import Finding
from fairsteer.model.jobs import Job
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.ranking import Ranking
from fairsteer.model.reach import Reach
from fairsteer.schedulers.pbs import queue, site, values
from fairsteer.schedulers.pbs.accounting import Accounting, number_of
from fairsteer.schedulers.pbs.checks import inspect_site
from fairsteer.schedulers.pbs.nodes import read_nodes
from fairsteer.schedulers.pbs.ranking import rank
from fairsteer.schedulers.pbs.runner import Installation, Runner, conf_path
from fairsteer.schedulers.pbs.shares import Shares
from fairsteer.schedulers.pbs.site import HOOK, Server, Settings, Site
from fairsteer.settings.pbs import Pbs

_TRAITS = Traits("PBS", "queue", False, frozenset({"account", "project", "group", "queue"}))
_LEAVES = {"account_name": "account", "egroup": "group", "queue": "queue", "egroup:euser": "group:user"}
_ON_THE_SERVER = {Kind.GROUP, Kind.PROJECT, Kind.QUEUE, Kind.DOMAIN}


class PbsCommands:
    """A `Scheduler`. A job's points always have a value, and writing None gives it 0."""

    def __init__(self, cluster: str, settings: Pbs) -> None:
        self.cluster, self._settings = cluster, settings
        self._open: tuple[int, list[Job]] = (0, [])
        """When the queue was last read, and its records."""

    @cached_property
    def _pbs(self) -> Installation:
        """The originals in the store belong to one server, so no other may be reached under its name."""
        pbs, expected = (
            Installation.read(conf_path(self._settings.conf)),
            self._settings.server or self.cluster,
        )
        if not pbs.is_called(expected):
            raise SchedulerError(
                f"The configuration names PBS server {expected!r}, but {pbs.conf} names {pbs.server!r}. "
                f"Correct `pbs.conf`, or if that is the one, set `pbs.server: {pbs.server}`."
            )
        return pbs

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self._pbs, self._settings.timeout)

    @cached_property
    def _accounting(self) -> Accounting:
        return Accounting(self._settings.accounting or self._pbs.home / "server_priv" / "accounting")

    def jobs_between(self, start: int, end: int) -> Sequence[Job]:
        now = int(time.time())
        if min(end - 1, now) > self._open[0]:
            self._list(Server.read(self._runner))
        still_open = [job for job in self._open[1] if job.submit < end]
        return _joined(still_open, self._accounting.ended_between(start, end, now))

    def jobs_by_id(self, job_ids: Collection[str]) -> Sequence[Job]:
        numbers, now = set(map(number_of, job_ids)), int(time.time())
        if now > self._open[0]:
            self._list(Server.read(self._runner))
        still_open = [job for job in self._open[1] if number_of(job.job_id) in numbers]
        ended, sent_back = self._accounting.lives(numbers, now)
        return list({job.key: job for job in [*sent_back, *_joined(still_open, ended)]}.values())

    def _list(self, server: Server) -> tuple[list[queue.Listed], dict[Knob, Value]]:
        now, jobs = int(time.time()), queue.read_jobs(self._runner)
        listed = list(queue.listing(jobs, server.open_queues, now))
        self._open = (now, [each.record for each in listed if each.record.tasks])
        return listed, queue.job_values(jobs)

    def snapshot(self) -> Snapshot:
        runner = self._runner
        server, sched = Server.read(runner), site.read_sched(runner, self._settings.sched)
        shares, file, hooks = self._shares(sched), None, site.read_hooks(runner)
        with suppress(SchedulerError):
            file = shares.read()
        config, nodes = site.read_sched_config(shares.folder), read_nodes(runner, server)
        listed, on_jobs = self._list(server)
        seen = Site(
            user=site.this_user(),
            server=server,
            sched=sched,
            sched_priv=shares.folder,
            config=config,
            hooks=hooks,
            hook_table=site.read_hook_table(runner) if hooks and HOOK in hooks else None,
            skipped_lines=file.skipped if file else (),
            zeroes_gpus={each.gpus_used for each in listed if each.queued.size.gpus} - {None} == {0},
            points={each.queued.job_id: each.points for each in listed if each.points},
        )
        tree = None
        if file and config is not None:
            leaves = _LEAVES.get(config.get("fairshare_entity", [""])[-1].lower(), "user")
            tree = ShareTree(leaves, {name: entity.parent for name, entity in file.entities.items()})
        example = listed[0].queued.job_id if listed else f".{self._pbs.server}"
        return Snapshot(
            taken=self._open[0],
            queue=tuple(each.queued for each in listed),
            nodes=nodes,
            accounts={},
            values=values.Values(values.server_values(server) | on_jobs, seen.formula, file),
            hidden=seen.hidden,
            unread=frozenset() if file else frozenset({Kind.ENTITY}),
            traits=_TRAITS._replace(id_suffix=example[example.index(".") :]),
            share_tree=tree,
            site=seen,
        )

    def _shares(self, sched: Settings | None = None) -> Shares:
        """The default scheduler's can be put back while the server is down."""
        name, folder = self._settings.sched, self._pbs.home / "sched_priv"
        if name != "default":
            folder = Path(
                (sched or site.read_sched(self._runner, name)).text("sched_priv", f"{folder}_{name}")
            )
        return Shares(self._runner, folder, name)

    def inspect(self, snapshot: Snapshot, reach: Reach) -> list[Finding]:
        assert isinstance(snapshot.site, Site)
        return inspect_site(
            snapshot.site, snapshot, reach, self._settings, self._accounting.rejected.values()
        )

    def ranking(self, snapshot: Snapshot, *, shares: bool = False) -> Ranking:
        assert isinstance(snapshot.site, Site)
        return rank(snapshot.site, snapshot)

    def read(self, knobs: Collection[Knob]) -> Mapping[Knob, Value]:
        runner, kinds, formula = self._runner, {knob.kind for knob in knobs}, None
        listed = queue.job_values(queue.read_named(runner, [k.name for k in knobs if k.kind == Kind.JOB]))
        if kinds & _ON_THE_SERVER:
            server = Server.read(runner)
            listed |= values.server_values(server)
            if Kind.DOMAIN in kinds:
                formula = site.formula_of(server, site.read_sched(runner, self._settings.sched))
        found = values.Values(listed, formula, self._shares().read() if Kind.ENTITY in kinds else None)
        return {knob: found[knob] for knob in knobs if knob in found}

    def write(self, knobs: Sequence[Knob], value: Value) -> None:
        kind, names = knobs[0].kind if knobs else None, [knob.name for knob in knobs]
        if kind == Kind.JOB:
            values.write_points(self._runner, names, value)
        elif kind == Kind.DOMAIN:
            values.write_formula(self._runner, self._settings.sched, names, value)
        elif kind == Kind.ENTITY:
            self._shares().write(names, value)
        elif value is None and all(knob.field == Field.GPU_CAP for knob in knobs):
            for knob in knobs:
                values.lift_cap(self._runner, knob)
        else:
            for directive in [values.directive(knob, value) for knob in knobs]:
                self._runner.tell("qmgr", "-c", directive)

    def read_job(self, job_id: str) -> QueuedJob | None:
        jobs, server = queue.read_named(self._runner, [job_id]), Server.read(self._runner)
        return next((each.queued for each in queue.listing(jobs, server.open_queues, int(time.time()))), None)

    def signal(self, job: QueuedJob, name: str) -> None:
        raise SchedulerError("fairsteer recalls no job on PBS.")

    def requeue(self, job: QueuedJob) -> None:
        raise SchedulerError("fairsteer recalls no job on PBS.")


def _joined(still_open: list[Job], ended: list[Job]) -> list[Job]:
    """The log is read after the queue, so it knows better."""
    over = {job.key for job in ended}
    return [
        *(
            job
            for job in still_open
            if over.isdisjoint([job.key, ("", f"{job.job_id}@{job.start}", job.submit)])
        ),
        *ended,
    ]
