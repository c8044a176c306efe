"""What the advisers read from a real Slurm, and the knobs of single jobs that they set."""

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.schedulers.slurm.adapter import SlurmCommands
from support import cli

pytestmark = pytest.mark.slurm

NODES = {
    "NodeName=gpu1": "Features=a100,r1 RealMemory=4096 TmpDisk=2048",
    "NodeName=gpu2": "Features=v100,r2 RealMemory=2048",
}


@pytest.fixture(scope="module")
def cluster(start_slurm):
    return start_slurm(nodes=2, extra_conf=NODES)


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.cancel_all()


@pytest.fixture
def adapter(slurm):
    return SlurmCommands("testbed", environment=slurm.env, detailed=True)


def job_of(adapter, job_id):
    return next(job for job in adapter.snapshot().queue if job.job_id == job_id)


def test_details_are_read_whatever_a_user_writes(slurm, adapter):
    text = "hint: a|b\nJobId=1 (null) ü"
    runs = slurm.submit("north-ai", 3, 900, "-w", "gpu1", f"--comment={text}", "-J", "x|y z")
    waits = slurm.submit("north-ai", 1, 900, "-C", "v100", "--mem=1G", "-d", f"afterok:{runs}", "--array=1-3")
    cli.wait_for(lambda: job_of(adapter, runs).detail.nodes)

    first, second = job_of(adapter, runs).detail, job_of(adapter, waits).detail
    assert (first.name, first.comment, second.memory) == ("x|y z", text, 1)
    assert (first.nodes, first.required, first.array) == (("gpu1",), ("gpu1",), False)
    assert (second.constraint, second.array, second.nodes) == ("v100", True, ())
    assert second.dependency.startswith(f"afterok:{runs}")
    slurm.run("scontrol", "update", "NodeName=gpu2", "State=drain", "Reason=test")
    nodes = {node.name: node.detail for node in adapter.snapshot().nodes}
    slurm.run("scontrol", "update", "NodeName=gpu2", "State=resume")
    one = nodes["gpu1"]
    assert (one.features, one.memory, one.scratch, one.used.gpus) == (("a100", "r1"), 4, 2, 3)
    assert one.used.cpus and one.takes_jobs and not nodes["gpu2"].takes_jobs
    assert nodes["cpu1"].features == ()


@pytest.mark.parametrize("options", [(), ("--array=1-3",)])
def test_each_knob_is_set_read_back_and_cleared(slurm, adapter, options):
    job = slurm.submit("north-ai", 1, 900, "--begin=now+1hour", *options)
    for field, original, value in [
        (Field.PREFER, None, "a100&r1"),
        (Field.EXCLUDED, None, "cpu1,gpu[1-2]"),
        (Field.NICE, 0, -25),
    ]:
        knob = Knob(Kind.JOB, job, field)
        assert adapter.snapshot().values[knob] == original
        for wanted in (value, original):
            adapter.write([knob], wanted)
            assert adapter.read([knob]) == {knob: wanted}
    with pytest.raises(SchedulerError):
        adapter.write([Knob(Kind.JOB, job, Field.PREFER)], "no-such-feature")


def test_a_job_that_has_started_keeps_its_excluded_nodes(slurm, adapter):
    job = slurm.submit("north-ai", 1, 900, "--exclude=gpu1")
    cli.wait_for(lambda: job_of(adapter, job).detail.nodes == ("gpu2",))
    knob = Knob(Kind.JOB, job, Field.EXCLUDED)

    adapter.write([knob], None)

    assert adapter.read([knob]) == {knob: "gpu1"}
    assert {k.field for k in adapter.snapshot().values if k.kind is Kind.JOB} == {Field.NICE}
