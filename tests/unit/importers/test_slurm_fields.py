import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.importers.slurm_fields import array_tasks, is_blocked, parse_duration, parse_gres, parse_tres
from fairsteer.model.jobs import Size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("", Size()),
        ("(null)", Size()),
        ("billing=9,cpu=8,gres/gpu=2,mem=62.50G,node=1", Size(gpus=2, cpus=8, nodes=1, billing=9)),
        ("gres/gpu:a100=1,gres/gpu=3", Size(gpus=3, gpu_types="a100=1")),
        ("gres/gpu:V100=1,gres/gpu:1g.10gb=2", Size(gpus=3, gpu_types="1g.10gb=2,v100=1")),
        ("gres/gpumem=80G,gres/gpuutil=97,gres/gpu_x=1,license/cpu=4,energy=18446744073709551614", Size()),
        ("gres/shard:a100=2,gres/shard=3", Size(shards=3)),
        ("gres/shard:a100=2,gres/shard:l4=4", Size(shards=6)),
        ("cpu=1.50K,node=1K,billing=2M", Size(cpus=1536, nodes=1024, billing=2 * 1024**2)),
    ],
)
def test_tres(text, size):
    assert parse_tres(text) == size


@pytest.mark.parametrize(
    "text", ["cpu", "cpu=", "cpu=-1", "gres/gpu=nan", "gres/gpu=2x", "1=8,1001=2", "fit"]
)
def test_bad_tres(text):
    with pytest.raises(InputError, match="not a list of resources"):
        parse_tres(text)


@pytest.mark.parametrize(
    ("text", "gpus", "types"),
    [
        ("", 0, ""),
        ("gpu", 3, ""),
        ("gpu:2,scratch:10G", 6, ""),
        ("gpu:v100", 3, "v100=3"),
        ("gpu:k80:1,gpu:v100:2(IDX:0,1)", 9, "k80=3,v100=6"),
        ("7696487:2", 6, ""),
        ("PER_NODE:gpu:2", 6, ""),
        ("PER_JOB:gpu:4", 4, ""),
        ("gpumem:16G", 0, ""),
    ],
)
def test_gres_on_three_nodes(text, gpus, types):
    assert parse_gres(text, nodes=3) == Size(gpus=gpus, gpu_types=types)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("5:03", 303),
        ("00:15.5", 15.5),
        ("100:00:00", 360_000),
        ("UNLIMITED", None),
        ("Partition_Limit", None),
    ],
)
def test_duration(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["60", "1-02:30", "-01:00:00", "00:61:00", "1h"])
def test_bad_duration(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(text)


@given(st.integers(0, 10**9))
def test_duration_round_trip(seconds):
    days = f"{seconds // 86400}-" if seconds >= 86400 else ""
    assert (
        parse_duration(f"{days}{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}")
        == seconds
    )


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("7", 1),
        ("7_3", 1),
        ("7+1", 1),
        ("7_[4-99]", 96),
        ("7_[4-99%2]", 2),
        ("7_[4-5%8]", 2),
        ("7_[4-5%0]", 2),
        ("7_[0-15:4]", 4),
        ("7_[1,3,10-19,2...]", 12),
        ("7_[1,3,10-19,20-...%5]", 5),
        ("7_[1,3,10-19,20-2", 12),
        ("7_[1-99%1", 99),
    ],
)
def test_array_tasks(text, tasks):
    assert array_tasks(text) == tasks


@given(st.sets(st.integers(0, 5000), min_size=1), st.integers(1, 50))
def test_array_tasks_are_counted_up_to_the_throttle(tasks, throttle):
    listed = ",".join(map(str, sorted(tasks)))
    assert array_tasks(f"7_[{listed}]") == len(tasks)
    assert array_tasks(f"7_[{listed}%{throttle}]") == min(len(tasks), throttle)


@pytest.mark.parametrize(
    "reason",
    [
        *("JobHeldUser", "(JobHeldAdmin)", "JobHoldMaxRequeue", "launch failed requeued held", "Dependency"),
        *("DependencyNeverSatisfied", "BeginTime", "QOSMaxGRESPerUser", "AssocGrpGRESMinutes", "InvalidQOS"),
        *("AssocGrpCpuLimit", "MaxGRESPerAccount", "PartitionTimeLimit", "BadConstraints", "Reservation"),
        "JobArrayTaskLimit",
    ],
)
def test_blocked(reason):
    assert is_blocked(reason)


@pytest.mark.parametrize(
    "reason",
    [
        *("", "None", "Priority", "(Resources)", "AssocGrpGRES", "QOSGrpGRES", "NodeDown", "PartitionDown"),
        "ReqNodeNotAvail, Reserved for maintenance",
        "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
        "SomethingNew",
    ],
)
def test_not_blocked(reason):
    assert not is_blocked(reason)
