"""Changing resource_group: exactly, atomically, and with a reload that a crash cannot lose."""

import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import SchedulerError, Superseded
from fairsteer.schedulers.guard import guarded
from fairsteer.schedulers.pbs.shares import ShareFile, Shares

LINES = [
    "a 2 root 10",
    "\tb\t3\ta\t5 # of a",
    "c 4 root 1\r",
    "a 5 root 7",
    "d 6 e 1",
    "e 7 root 010",
    "#f 8 root 1",
    "g 9 root",
    "h 10 root 1" + " " * 300,
    "\xff\x85 11 unknown 0",
    "",
]
SCHEDULER = """
import fcntl, pathlib, signal, sys
pathlib.Path("/proc/self/comm").write_text(sys.argv[2])
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
lock = open(sys.argv[1], "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
print(flush=True)
for _ in sys.stdin:
    print(bool(signal.sigtimedwait([signal.SIGHUP], 0)), flush=True)
"""


@given(
    st.lists(st.sampled_from(LINES), max_size=8), st.permutations("abcdefghxy"), st.permutations("abcdefghxy")
)
def test_any_changes_undone_in_any_order_leave_the_same_bytes(lines, there, back):
    file = first = ShareFile("\n".join(lines).encode("latin-1"))
    originals = {}
    for name in there:
        try:
            originals[name] = file.shares(name)
        except KeyError:
            continue
        file = file.changed(name, 4321)
    assert {file.shares(name) for name in originals} == {4321}
    assert file.skipped == first.skipped
    for name in filter(originals.__contains__, back):
        file = file.changed(name, originals[name])
    assert file.content == first.content


def test_lines_are_judged_as_pbs_judges_them():
    file = ShareFile("\n".join(LINES).encode("latin-1"))
    assert {name: each.parent for name, each in file.entities.items()} == {
        "a": "root",
        "b": "a",
        "e": "root",
        "\xff\x85": "unknown",
    }
    assert file.skipped == [3, 4, 5, 8, 9]
    with pytest.raises(SchedulerError, match="its own"):
        file.changed("a", None)


@pytest.fixture
def site(tmp_path):
    """A process that holds the lock as pbs_sched does, and tells whether it has been signalled."""
    processes, path = [], tmp_path / "resource_group"
    path.write_text("a 2 root 10\n")
    path.chmod(0o640)

    def start(name="pbs_sched"):
        argv = [sys.executable, "-c", SCHEDULER, tmp_path / "sched.lock", name]
        processes.append(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
        processes[-1].stdout.readline()

    def reloaded():
        processes[-1].stdin.write(b"\n")
        return processes[-1].stdout.readline() == b"True\n"

    def pbsfs(*_):
        return f"a         : Grp: 0      cgrp: 2    Shares: {path.read_text().split()[3]}     Usage: 1"

    runner = SimpleNamespace(ask=pbsfs)
    yield SimpleNamespace(
        path=path, start=start, reloaded=reloaded, runner=runner, shares=Shares(runner, tmp_path, "default")
    )
    for process in processes:
        process.communicate(timeout=10)


def test_a_write_keeps_the_link_and_the_mode_and_signals_the_holder_of_the_lock(site, tmp_path):
    shutil.move(site.path, real := tmp_path / "managed")
    site.path.symlink_to(real)
    site.start()
    site.shares.read()
    assert not site.reloaded()
    site.shares.write(["a"], 7)
    assert site.reloaded() and site.path.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("a 2 root 7\n", 0o640)
    assert not list(tmp_path.glob(".*"))


def test_a_reload_that_a_crash_cut_off_is_made_by_the_next_reading(site, monkeypatch):
    site.start()
    with monkeypatch.context() as patch:
        patch.setattr(Shares, "_reload", lambda _: None)
        site.shares.write(["a"], 7)
    assert not site.reloaded()
    assert site.shares.read().shares("a") == 7 and site.reloaded()
    assert site.shares.read() and not site.reloaded()


def test_what_pbsfs_does_not_confirm_is_put_back(site):
    site.runner.ask = lambda *_: "TREEROOT  : Grp: -1     cgrp: 0    Shares: -1"
    with pytest.raises(SchedulerError, match="put back"):
        site.shares.write(["a"], 7)
    assert site.path.read_text() == "a 2 root 10\n"


def test_no_other_process_is_signalled_and_no_stale_leader_writes(site):
    check = mock.Mock(side_effect=[None, Superseded("over")])
    with pytest.raises(Superseded), guarded(check):
        site.shares.write(["a"], 7)
    site.start("something")
    with pytest.raises(SchedulerError, match="another host"):
        site.shares.write(["a"], 7)
    assert site.path.read_text() == "a 2 root 10\n" and not site.reloaded()
