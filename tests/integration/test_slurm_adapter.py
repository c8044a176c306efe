"""What holds for Slurm's commands alone, on a real Slurm. The scheduler contract has the rest."""

import pytest

from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.schedulers.slurm.adapter import SlurmCommands, local_cluster_name
from support.ways import eventually, fill, sbatch, started, state

pytestmark = pytest.mark.slurm


@pytest.fixture
def cluster(slurm):
    yield slurm
    slurm.cancel_all()


def test_the_local_clusters_name(cluster):
    assert local_cluster_name(cluster.env, 60) == cluster.cluster


def test_a_site_factor_that_cannot_be_read_is_set_and_outlasts_a_hold_or_a_requeue(cluster):
    commands = SlurmCommands(cluster.cluster, environment=cluster.env)
    running = fill(cluster)
    plain, pinned, held = (sbatch(cluster, f"--gpus=1 {options}") for options in ("", "", "--hold"))
    cluster.run("scontrol", "update", f"JobId={pinned}", "Priority=5000")
    knobs = [Knob(Kind.JOB, job, Field.SITE_FACTOR) for job in (plain, pinned, running, held)]
    eventually(lambda: commands.read(knobs) == {knobs[0]: 0})
    commands.write(knobs, 2_000_000)
    assert commands.read(knobs) == {knobs[0]: 2_000_000}

    cluster.run("scancel", plain, pinned)
    cluster.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    try:
        cluster.run("scontrol", "release", held)
        cluster.run("scontrol", "requeue", running)
        eventually(lambda: state(cluster, running) == "PENDING")
        cluster.run("scontrol", "update", f"JobId={running}", "StartTime=now")
        eventually(lambda: commands.read(knobs) == dict.fromkeys(knobs[2:], 2_000_000))
    finally:
        cluster.run("scontrol", "update", "PartitionName=gpu", "State=UP")


def test_the_callers_variables_hide_nothing(cluster, monkeypatch):
    job = started(cluster, cluster.submit("south-ai", 1, 300))
    filters = ("SQUEUE_ACCOUNT", "SQUEUE_PARTITION", "SINFO_PARTITION", "SLURM_CLUSTERS", "SLURM_TIME_FORMAT")
    for name in filters:
        monkeypatch.setenv(name, "cpu")
    snapshot = SlurmCommands(cluster.cluster, environment=cluster.env).snapshot()
    assert [waiting.job_id for waiting in snapshot.queue] == [job]
    assert sum(node.size.gpus for node in snapshot.nodes) == cluster.gpus
