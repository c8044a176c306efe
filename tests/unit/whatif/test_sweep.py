import multiprocessing
import os
import signal

import pytest

from fairsteer.cli.sweep_options import choose_runner, show_progress
from fairsteer.errors import FairsteerError, InputError, SchedulerError
from fairsteer.whatif import job_array
from fairsteer.whatif.sweep import Cores, SlurmArray, run_all
from support import chores
from support.cli import wait_for


def test_results_come_in_the_order_of_the_items():
    told = []
    results = run_all(chores.after, [0.3, 0, 0.01, 0.02], Cores(2), lambda *counts: told.append(counts))
    assert [seconds for seconds, _ in results] == [0.3, 0, 0.01, 0.02]
    assert len({pid for _, pid in results} - {os.getpid()}) == 2
    assert told == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(("count", "jobs"), [(1, 8), (3, 1), (0, 2)])
def test_one_item_or_one_core_needs_no_other_process(count, jobs):
    assert run_all(lambda _: os.getpid(), range(count), Cores(jobs)) == [os.getpid()] * count


def test_what_the_items_share_reaches_each_worker_once():
    assert len(set(run_all(chores.identity, [list(range(1000))] * 20, Cores(2)))) == 2


@pytest.mark.parametrize(
    ("how", "jobs", "kind", "message"),
    [
        ("refuse", 2, InputError, "^trace.csv, line 3: no such job$"),
        ("raise", 2, FairsteerError, r"run 1 of 2 failed with ZeroDivisionError: .* \(chores.py, line \d+\)"),
        ("raise", 1, FairsteerError, "run 1 of 2 failed with ZeroDivisionError"),
        ("exit", 2, FairsteerError, "run 1 of 2 ended with exit status 7"),
        ("kill", 2, FairsteerError, "run 1 of 2 was killed. If memory ran out, give a smaller --jobs"),
    ],
)
def test_a_failure_stops_the_rest(how, jobs, kind, message):
    with pytest.raises(kind, match=message) as raised:
        run_all(chores.misbehave, [how, "hang"], Cores(jobs))
    assert raised.type is kind
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("send", "number", "code"), [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -9)]
)
def test_no_worker_outlives_the_command(tmp_path, send, number, code):
    with chores.lingering_sweep(tmp_path, "Cores(2)") as sweep:
        try:
            wait_for(lambda: len(os.listdir(tmp_path)) == 2)
            send(sweep.pid, number)
            assert (sweep.communicate(timeout=30)[1], sweep.returncode) == ("", code)
        finally:
            sweep.kill()
    wait_for(lambda: not any(map(chores.running, os.listdir(tmp_path))), 10)


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Leaves no Slurm on the PATH but the scripts that the test writes."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.chdir(tmp_path)

    def write(**scripts):
        for name, body in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\n{body}\n")
            (folder / name).chmod(0o755)

    return write


def test_without_sbatch_nothing_is_left(commands, tmp_path):
    with pytest.raises(SchedulerError, match="`sbatch` is not on the PATH"):
        run_all(abs, [1, 2], SlurmArray())
    assert os.listdir(tmp_path) == ["bin"]


def test_an_sbatch_that_hangs_is_given_up(commands, monkeypatch):
    commands(sbatch="exec /bin/sleep 60")
    monkeypatch.setattr(job_array, "COMMAND_TIMEOUT", 0.2)
    with pytest.raises(
        SchedulerError, match=r"gave no answer within 0\.2 seconds.* scancel --name=fairsteer-sweep-"
    ):
        run_all(abs, [1, 2], SlurmArray())


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("TIMEOUT", "41_1 ended as TIMEOUT. Give a longer --slurm-time"),
        ("OUT_OF_MEMORY", "Give more --slurm-memory"),
        ("COMPLETED", "left no result. It left no log: if it ran, check that the nodes can write to"),
    ],
)
def test_a_task_that_ends_without_a_result_is_explained(commands, monkeypatch, tmp_path, state, message):
    commands(
        sbatch="echo 'Welcome, 1 and all'; echo '41;cluster'",
        sacct=f"echo 'JobID|State'; echo '41_[0,2%2]|PENDING'; echo '41_1|{state}'",
        scancel='echo "$@" > cancelled',
    )
    monkeypatch.setattr(job_array, "FILE_DELAY", 0)
    monkeypatch.setattr(job_array, "FIRST_POLL", 0)
    with pytest.raises(SchedulerError, match=message):
        run_all(abs, [1, 2, 3], SlurmArray())
    (folder,) = tmp_path.glob("fairsteer-sweep-*")
    assert (tmp_path / "cancelled").read_text() == f"--name={folder.name} --clusters=cluster 41\n"


def test_with_slurm_down_the_wait_ends_and_the_user_learns_what_to_cancel(commands, monkeypatch):
    down = "echo 'error: Unable to contact slurm controller' >&2; exit 1"
    commands(sbatch="echo 41", sacct=down, scancel=down)
    monkeypatch.setattr(job_array, "FIRST_POLL", 0)
    told = []
    with pytest.raises(SchedulerError, match="2 of the 2 tasks of job array 41 had not finished"):
        run_all(abs, [1, 2], SlurmArray(wait=1, tell=told.append))
    assert len(told) == 3
    assert "may go unnoticed" in told[1]
    assert told[2].endswith("Cancel the array yourself: scancel 41")


def test_a_stop_during_sbatch_still_cancels_the_array(commands, tmp_path):
    commands(sbatch="kill -TERM $PPID; /bin/sleep 0.2; echo 41", scancel='echo "$@" > cancelled')
    with pytest.raises(SystemExit):
        run_all(abs, [1, 2], SlurmArray())
    assert (tmp_path / "cancelled").read_text().split()[1:] == ["41"]


@pytest.mark.parametrize("name", ["50%j", "two\nlines", "it's", "absent/folder"])
def test_a_folder_that_slurm_cannot_use_is_refused(commands, tmp_path, name):
    if "/" not in name:
        (tmp_path / name).mkdir()
    with pytest.raises(InputError, match="--slurm-folder"):
        run_all(abs, [1, 2], SlurmArray(tmp_path / name))


def test_options_choose_the_runner():
    assert choose_runner(3, False) == Cores(3)
    array = choose_runner(3, True, partition="cpu", time=90)
    assert (array.parallel, array.partition, array.time, array.account) == (3, "cpu", 90, None)
    with pytest.raises(InputError, match="--slurm-account is for a job array; add --slurm"):
        choose_runner(None, False, account="ops")


def test_a_log_gets_ten_lines_of_progress(capsys):
    for done in range(1, 48):
        show_progress(done, 47)
    lines = capsys.readouterr().err.splitlines()
    assert (len(lines), lines[-1]) == (10, "47 of 47 replays done")
