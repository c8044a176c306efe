"""The commands that a write makes, and the writes that make none."""

import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import SchedulerError
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob
from fairsteer.schedulers.slurm import details, writes
from fairsteer.schedulers.slurm.adapter import SlurmCommands

NAMES = {Kind.ASSOCIATION: "a/u/", Kind.JOB: "7"}
LEVERS = {
    (Kind.ACCOUNT, Field.PRIORITY): ("Priority=5", "Priority=-1"),
    (Kind.ACCOUNT, Field.FAIRSHARE): ("Fairshare=5", "Fairshare=-1"),
    (Kind.ACCOUNT, Field.GPU_CAP): ("GrpTRES=gres/gpu=5", "GrpTRES=gres/gpu=-1"),
    (Kind.ASSOCIATION, Field.PRIORITY): ("Priority=5", "Priority=-1"),
    (Kind.QOS, Field.PRIORITY): ("Priority=5", "Priority=0"),
    (Kind.QOS, Field.GPU_CAP): ("GrpTRES=gres/gpu=5", "GrpTRES=gres/gpu=-1"),
    (Kind.PARTITION, Field.PRIORITY): ("PriorityJobFactor=5", None),
    (Kind.JOB, Field.SITE_FACTOR): ("SiteFactor=5", "SiteFactor=0"),
    (Kind.JOB, Field.NICE): ("Nice=5", "Nice=0"),
    (Kind.JOB, Field.PREFER): (None, "Prefer="),
    (Kind.JOB, Field.EXCLUDED): (None, "ExcNodeList="),
}


def knob(kind, field=Field.PRIORITY, name=None):
    return Knob(kind, NAMES.get(kind, "a") if name is None else name, field)


@pytest.fixture
def refused(tmp_path):
    """With no programs to be found, a write that got as far as a command would fail in other words."""

    def check(knobs, value):
        with pytest.raises(SchedulerError, match=r"^Refused"):
            SlurmCommands("c", environment={"PATH": str(tmp_path)}).write(knobs, value)

    return check


@pytest.mark.parametrize("field", Field)
@pytest.mark.parametrize("kind", Kind)
def test_only_the_levers_fields_are_written(refused, kind, field):
    for value, expected in zip((5, None), LEVERS.get((kind, field), (None, None)), strict=True):
        if expected is None:
            refused([knob(kind, field)], value)
        else:
            module = details if field in details.KEYS else writes
            assert module.assignment([knob(kind, field)], value) == expected


def test_the_share_of_the_parent_is_written_as_a_word():
    assert writes.assignment([knob(Kind.ACCOUNT, Field.FAIRSHARE)], SHARE_OF_PARENT) == "Fairshare=parent"


@pytest.mark.parametrize(
    "name", ["", "a,b", "a=b", "a b", "'a'", '"', "-i", "a[1-9]", "a\n", "a|b", "é", "a%"]
)
@pytest.mark.parametrize("kind", [Kind.ACCOUNT, Kind.QOS, Kind.PARTITION])
def test_one_odd_name_stops_the_whole_write(refused, kind, name):
    refused([knob(kind), knob(kind, name=name)], 1)


@pytest.mark.parametrize("name", ["a", "a/u", "a//", "/u/p", "//", "a/u/p/q", "a/u,v/", "a/u/p,q", "root/u/"])
def test_odd_associations(refused, name):
    refused([knob(Kind.ASSOCIATION, name=name)], 1)


@pytest.mark.parametrize("name", ["", "0", "7,8", "7_[1-9]", "7+1", "-7", "x", "7\n", str(2**32 + 7)])
def test_odd_job_ids(refused, name):
    refused([knob(Kind.JOB, Field.SITE_FACTOR, name)], 1)


def test_the_root_account_mixed_batches_and_values_out_of_range(refused):
    refused([knob(Kind.ACCOUNT, name="Root")], 1)
    refused([knob(Kind.ACCOUNT), knob(Kind.QOS)], 1)
    refused([knob(Kind.ACCOUNT), knob(Kind.ACCOUNT, Field.FAIRSHARE)], 1)
    refused([knob(Kind.PARTITION)], 65534)
    refused([knob(Kind.JOB, Field.SITE_FACTOR)], -(2**31))
    for value in (-1, 2**31, 1.5, True, "1"):
        refused([knob(Kind.ACCOUNT)], value)


def test_no_knobs_make_no_command(tmp_path):
    assert SlurmCommands("c", environment={"PATH": str(tmp_path)}).write([], 1) is None


@pytest.mark.parametrize("cluster", ["", "a,b", "-M"])
def test_a_clusters_name_is_checked_too(cluster):
    with pytest.raises(SchedulerError, match="ClusterName"):
        SlurmCommands(cluster)


@given(st.text("ab1_-,= '\"[]\n", max_size=4))
def test_a_name_that_passes_is_one_word_to_slurm(name):
    if not writes.name_problem(knob(Kind.ACCOUNT, name=name)):
        assert name
        assert not re.search(r"^-|[\s,='\"\[\]]", name)


@given(st.integers(1, 350))
def test_every_command_names_the_cluster_and_each_account_is_named_once(count):
    names = [f"a{number}" for number in range(count)]
    commands = writes.commands("c", Kind.ACCOUNT, names + names[:1], "Priority=1")
    assert len(commands) == -(-count // 100)
    assert {command[:6] for command in commands} == {
        ("sacctmgr", "-i", "modify", "account", "where", "cluster=c")
    }
    assert [name for command in commands for name in command[6].removeprefix("name=").split(",")] == names


class Answers:
    """Stands for a runner whose commands fail with these messages."""

    def __init__(self, *messages):
        self.left = list(messages)

    def change(self, *argv):
        return subprocess.CompletedProcess(argv, 1, "", self.left.pop(0))


def test_jobs_that_are_gone_are_no_failure_and_a_refusal_keeps_back_nothing():
    gone = "Invalid job id specified for job 9\n15_1,3: Job has already finished\n15_5: No error\n"
    answers = Answers(gone, gone + "Access/permission denied for job 4\n", gone)
    with pytest.raises(SchedulerError, match=r"`second` failed.*permission denied"):
        writes.run_all(answers, [("first",), ("second",), ("third",)])
    assert answers.left == []
