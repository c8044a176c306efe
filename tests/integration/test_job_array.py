"""Sweeps as job arrays on a real Slurm."""

import os
import re
import signal
from dataclasses import replace
from unittest import mock

import pytest

from fairsteer.errors import InputError, SchedulerError
from fairsteer.whatif.sweep import SlurmArray, run_all
from support import chores, cli
from support.cli import wait_for

pytestmark = pytest.mark.slurm
ACCOUNT = "south-bio"


@pytest.fixture(scope="module")
def slurm(start_slurm):
    """A cluster of its own, so that these jobs are in no other test's accounting."""
    return start_slurm(nodes=1, gpus_per_node=1)


@pytest.fixture
def told():
    return []


@pytest.fixture
def array(slurm, tmp_path, told):
    folder = tmp_path / "shared $HOME #1"
    folder.mkdir()
    with mock.patch.dict(os.environ, slurm.env | {"PYTHONPATH": chores.TESTS}, clear=True):
        yield SlurmArray(folder, "cpu", ACCOUNT, time=90, parallel=2, wait=120, tell=told.append)


def queue(slurm):
    return slurm.run("squeue", "--noheader", "--format=%F").split()


def test_a_refusal_is_in_slurms_words_and_leaves_nothing(array):
    with pytest.raises(SchedulerError, match=r"`sbatch` failed: .*invalid partition specified: a b;c"):
        run_all(abs, [1, 2], replace(array, partition="a b;c"))
    assert os.listdir(array.folder) == []


@pytest.mark.parametrize(
    ("how", "kind", "message"),
    [("refuse", InputError, "no such job"), ("exit", SchedulerError, r"_0 ended as FAILED. Its log is /")],
)
def test_a_failure_cancels_our_array_and_no_other_job(slurm, array, told, how, kind, message):
    other = slurm.submit(ACCOUNT, 1, 300)
    with pytest.raises(kind, match=message):
        run_all(chores.misbehave, [how, "hang", "hang"], array)
    assert told[-1].startswith("Cancelled job array")
    assert list(array.folder.glob("*/*_0_0_log.out"))
    wait_for(lambda: queue(slurm) == [other])
    slurm.run("scancel", other)


def test_ctrl_c_cancels_the_array(slurm, tmp_path):
    (pids := tmp_path / "pids").mkdir()
    runner = f"SlurmArray(Path({str(tmp_path)!r}), 'cpu', {ACCOUNT!r}, parallel=1)"
    with chores.lingering_sweep(pids, runner, slurm.env) as sweep:
        try:
            wait_for(lambda: os.listdir(pids))
            os.killpg(sweep.pid, signal.SIGINT)
            assert (sweep.communicate(timeout=60)[1], sweep.returncode) == ("", 130)
        finally:
            sweep.kill()
    wait_for(lambda: not queue(slurm))
    assert not any(map(chores.running, os.listdir(pids)))


def test_more_items_than_tasks_come_back_in_order(array):
    assert run_all(abs, range(0, -5, -1), replace(array, tasks=2)) == [0, 1, 2, 3, 4]


def test_simulate_gives_the_same_results_from_one_array(slurm, array, tmp_path):
    trace, policy = tmp_path / "trace.csv", tmp_path / "policy.yaml"
    rows = [
        f"{job},u,{'ab'[job % 2]},2026-01-{5 + job // 24:02}T{job % 24:02}:00:00Z,{9000 + job * 97},36000,1"
        for job in range(96)
    ]
    trace.write_text("\n".join(["job_id,user,account,submit,runtime,timelimit,gpus", *rows, ""]))
    policy.write_text(
        "period: {length: 1d, start: 2026-01-05}\n"
        "domains: {a: {share: 3, accounts: [a]}, b: {share: 1, accounts: [b]}}\n"
    )
    command = ["simulate", "--trace", trace, "--policy", policy, "--nodes", 1, "--gpus-per-node", 2]
    command += ["--strategy", "fifo", "--shifts", 3, "--patience", "6h", "--format", "json"]
    on_slurm = ["--slurm", "--slurm-folder", array.folder, "--slurm-partition", "cpu", "--jobs", 2]
    on_slurm += ["--slurm-account", "north-mat", "--slurm-time", "90s", "--slurm-memory", "1M"]
    result = cli.run(*command, *on_slurm, "--slurm-wait", "2m")
    assert (result.code, result.out) == (0, cli.text(*command, "--jobs", 1)), result
    assert os.listdir(array.folder) == []
    (id,) = re.findall(r"Submitted Slurm job array (\d+), of 3 tasks", result.err)
    sacct = ["sacct", "-XPn", "--accounts=north-mat", "--starttime=now-1hour"]
    sacct += ["--format=JobID,State,Partition,TimelimitRaw,ReqMem"]
    wait_for(lambda: not queue(slurm) and slurm.run(*sacct).count("COMPLETED") == 3)
    assert sorted(slurm.run(*sacct).split()) == [f"{id}_{task}|COMPLETED|cpu|2|1M" for task in range(3)]
