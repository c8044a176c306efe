"""The only commands that change Slurm. Everything is checked before the first of them runs."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fairsteer.errors import SchedulerError
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob, Value
from fairsteer.schedulers.slurm.database import GPU, ROOT, Association
from fairsteer.schedulers.slurm.runner import Runner, failure
from fairsteer.schedulers.slurm.site_factors import LARGEST_SITE_FACTOR
from fairsteer.schedulers.slurm.tables import batches

Command = tuple[str, ...]

CLEAR = -1
"""What Slurm takes for "unset", in any field that has no negative values."""

_BATCH = 100
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@:+-]{0,254}")
_JOB_ID = re.compile(r"[1-9][0-9]{0,9}")
JOB_IS_GONE = re.compile(r"Invalid job id specified|Job has already finished|already completing or completed")
_LARGEST = 2**31 - 1  # slurmdbd silently skips anything larger.


class _Setting(NamedTuple):
    key: str
    least: int
    most: int
    cleared: int | None
    """What to write for "unset". None where the field always has a value."""


_SETTINGS = {
    (Kind.ACCOUNT, Field.PRIORITY): _Setting("Priority", 0, _LARGEST, CLEAR),
    (Kind.ACCOUNT, Field.FAIRSHARE): _Setting("Fairshare", 0, SHARE_OF_PARENT, CLEAR),
    (Kind.ACCOUNT, Field.GPU_CAP): _Setting(f"GrpTRES={GPU}", 0, _LARGEST, CLEAR),
    (Kind.ASSOCIATION, Field.PRIORITY): _Setting("Priority", 0, _LARGEST, CLEAR),
    # A new QOS has priority 0. With -1, slurmctld 22.05 takes it to have the highest there is.
    (Kind.QOS, Field.PRIORITY): _Setting("Priority", 0, _LARGEST, 0),
    (Kind.QOS, Field.GPU_CAP): _Setting(f"GrpTRES={GPU}", 0, _LARGEST, CLEAR),
    (Kind.PARTITION, Field.PRIORITY): _Setting("PriorityJobFactor", 0, 65533, None),
    (Kind.JOB, Field.SITE_FACTOR): _Setting("SiteFactor", -LARGEST_SITE_FACTOR, LARGEST_SITE_FACTOR, 0),
}


def is_plain_name(name: str) -> bool:
    """Whether Slurm reads `name` as one name: not as a list, a range, an option or nothing at all."""
    return _NAME.fullmatch(name) is not None


def check_cluster_name(cluster: str) -> None:
    if not is_plain_name(cluster):
        raise SchedulerError(f"{cluster!r} cannot be a Slurm cluster's name. Use slurm.conf's ClusterName.")


def is_job_id(name: str) -> bool:
    """Slurm keeps 32 bits of an id, so a larger number would name another job."""
    return _JOB_ID.fullmatch(name) is not None and int(name) < 2**32 - 2


def assignment(knobs: Sequence[Knob], value: Value) -> str:
    """The `Key=value` that sets `knobs`."""
    number, (kind, _, field) = number_to_write(knobs, value), knobs[0]
    of_parent = field is Field.FAIRSHARE and number == SHARE_OF_PARENT
    return f"{_SETTINGS[kind, field].key}={'parent' if of_parent else number}"


def number_to_write(knobs: Sequence[Knob], value: Value) -> int:
    """Refuses whatever is not a lever's to write."""
    first = knobs[0]
    for knob in knobs:
        if (knob.kind, knob.field) != (first.kind, first.field):
            raise SchedulerError(f"Refused to set {first} and {knob} in one write: they differ in kind.")
        if problem := name_problem(knob):
            raise SchedulerError(f"Refused to change {knob.kind} {knob.name!r}: {problem}.")
    setting = _SETTINGS.get((first.kind, first.field))
    if setting is None:
        raise SchedulerError(f"Refused to set {first}: no lever writes that field.")
    if value is None and setting.cleared is not None:
        return setting.cleared
    if type(value) is not int or not setting.least <= value <= setting.most:
        raise SchedulerError(
            f"Refused to set {first} to {value!r}: it takes a whole number "
            f"from {setting.least} to {setting.most}."
        )
    return value


def name_problem(knob: Knob) -> str:
    """Why a knob's name may not go into a command. Empty if it may."""
    if knob.kind is Kind.JOB:
        return "" if is_job_id(knob.name) else "that is not a job id"
    names = [knob.name]
    if knob.kind is Kind.ASSOCIATION:
        if knob.name.count("/") != 2:
            return "an association is named account/user/partition"
        names = knob.name.removesuffix("/").split("/")
    if not all(map(is_plain_name, names)):
        return "a name may have only letters, digits, _ and, after its start, . @ : + -"
    if knob.kind in (Kind.ACCOUNT, Kind.ASSOCIATION) and names[0].lower() == ROOT:
        return "fairsteer leaves the root account alone"
    return ""


def commands(cluster: str, kind: Kind, names: Iterable[str], setting: str) -> list[Command]:
    """For any kind but associations, whose ids must be looked up first."""
    if kind is Kind.PARTITION:
        return [
            ("scontrol", "--local", "update", f"PartitionName={n}", setting) for n in dict.fromkeys(names)
        ]
    lists = [",".join(batch) for batch in batches(names, _BATCH)]
    if kind is Kind.JOB:
        return [("scontrol", "--local", "update", f"JobId={ids}", setting) for ids in lists]
    if kind is Kind.QOS:  # A QOS belongs to no one cluster.
        return [_modify("qos", setting, f"name={batch}") for batch in lists]
    return [_modify("account", setting, f"cluster={cluster}", f"name={batch}") for batch in lists]


def association_commands(cluster: str, associations: Iterable[Association], setting: str) -> list[Command]:
    """Selects by id, since lists of names select every combination, in every partition."""
    by_id = {str(association.id): association for association in associations}
    return [
        _modify(
            "user",
            setting,
            f"cluster={cluster}",
            "name=" + ",".join(sorted({by_id[id_].user for id_ in ids})),
            "account=" + ",".join(sorted({by_id[id_].account for id_ in ids})),
            "ids=" + ",".join(ids),
        )
        for ids in batches(by_id, _BATCH)
    ]


def _modify(entity: str, setting: str, *conditions: str) -> Command:
    return ("sacctmgr", "-i", "modify", entity, "where", *conditions, "set", setting)


def run_all(runner: Runner, all_commands: Iterable[Command]) -> None:
    """A refusal does not keep back the other commands; no answer at all does."""
    refusals = []
    for command in all_commands:
        answer = runner.change(*command)
        if answer.returncode != 0 and not _only_jobs_gone(answer.stderr):
            refusals.append(failure(answer))
    if refusals:
        raise refusals[0]


def _only_jobs_gone(stderr: str) -> bool:
    """scontrol goes on past a job that has ended or started. For an array it lists the other tasks too."""
    harmless = ("No error", "no longer pending execution")
    lines = [line for line in stderr.splitlines() if line.strip()]
    return bool(lines) and all(JOB_IS_GONE.search(line) or any(h in line for h in harmless) for line in lines)
