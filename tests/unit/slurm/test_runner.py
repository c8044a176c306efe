"""Running commands, with small scripts in the place of Slurm's."""

import os
import signal
import subprocess
import sys

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.schedulers.slurm.adapter import SlurmCommands, local_cluster_name
from fairsteer.schedulers.slurm.runner import Runner, command_environment


def script(code, timeout=60):
    return Runner({}, timeout).ask(sys.executable, "-c", code)


def test_variables_that_filter_or_reformat_are_dropped(monkeypatch):
    for name in ("SQUEUE_USERS", "SACCT_FORMAT", "SLURM_CLUSTERS", "SLURM_CONF", "SLURM_JWT", "TZ"):
        monkeypatch.setenv(name, "inherited")
    environment = command_environment({"SLURM_CONF": "/ours", "SINFO_PARTITION": "a", "LC_ALL": "de_DE"})
    assert not {"SQUEUE_USERS", "SACCT_FORMAT", "SLURM_CLUSTERS", "SINFO_PARTITION"} & set(environment)
    kept = [environment[name] for name in ("SLURM_CONF", "SLURM_JWT", "TZ", "LC_ALL")]
    assert kept == ["/ours", "inherited", "UTC", "C"]


def test_a_command_has_its_own_session_and_no_input():
    assert script("import os, sys; print(os.getsid(0) == os.getpid(), repr(sys.stdin.read()))") == "True ''\n"


def test_output_keeps_carriage_returns_and_survives_bad_bytes():
    assert script(r"import os; os.write(1, b'a\rb\xff\n')") == "a\rb\ufffd\n"


def test_an_error_message_with_status_0_is_a_failure():
    said = "sacct: error: Problem talking to the database: Connection refused"
    with pytest.raises(SchedulerError, match=r"Connection refused\. Check that slurmdbd"):
        script(f"import sys; print({said!r}, file=sys.stderr)")


def test_a_complaint_about_an_old_setting_is_not_a_failure():
    said = "squeue: error: Ignoring obsolete FastSchedule=1 option. Please remove from your configuration."
    assert script(f"import sys; print({said!r}, file=sys.stderr)") == ""


def test_a_silent_failure_names_its_status():
    with pytest.raises(SchedulerError, match="exit status 3"):
        script("raise SystemExit(3)")


def test_a_command_that_hangs_is_stopped():
    with pytest.raises(SchedulerError, match=r"no answer within 0\.2 seconds"):
        script("import time; time.sleep(3600)", timeout=0.2)


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(SchedulerError, match="`scontrol` is not on the PATH"):
        local_cluster_name({"PATH": str(tmp_path)}, 5)


def test_an_answer_that_is_not_slurms_is_refused(tmp_path):
    (tmp_path / "scontrol").write_text("#!/bin/sh\necho Welcome\n")
    (tmp_path / "scontrol").chmod(0o755)
    with pytest.raises(SchedulerError, match=r"scontrol show config.*ClusterName"):
        SlurmCommands("c", environment={"PATH": str(tmp_path)}).snapshot()


def test_ctrl_c_lets_a_write_finish(tmp_path):
    done = tmp_path / "done"
    write = (
        "import os, sys, time; time.sleep(0.3); "
        f"os.killpg(os.getppid(), {signal.SIGINT:d}); time.sleep(0.6); open(sys.argv[1], 'w')"
    )
    daemon = (
        "import signal, sys; from fairsteer.schedulers.slurm.runner import Runner; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "Runner({}, 60).change(sys.executable, '-c', *sys.argv[1:])"
    )
    argv = [sys.executable, "-c", daemon, write, os.fspath(done)]
    ended = subprocess.run(argv, start_new_session=True, capture_output=True, text=True, timeout=120)
    assert "KeyboardInterrupt" in ended.stderr
    assert done.exists()
