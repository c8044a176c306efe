"""Sweeps as job arrays on a real Slurm."""

import os
import re
import signal
from dataclasses import replace
from unittest import mock

import pytest
from support import chores
from support.cli import wait_for

from fairsteer.errors import InputError, SchedulerError
from fairsteer.whatif.sweep import Cores, SlurmArray, run_all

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
