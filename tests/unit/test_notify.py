"""What systemd is told, over a real datagram socket."""

import json
import os
import signal
import socket
import tempfile
import time
import uuid
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.service.notify import Manager, Notifier
from support import cli

pytestmark = pytest.mark.timeout(120)


class Listener:
    def __init__(self, address):
        self.address, self.line = address, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.line.bind(address.replace("@", "\0"))
        self.line.settimeout(60)

    def next(self):
        message = self.line.recv(65536)
        assert len(message) <= 4096
        return dict(field.split("=", 1) for field in message.decode().split("\n"))

    def until(self, key):
        while key not in (message := self.next()):
            pass
        return message


@pytest.fixture
def systemd(request):
    with tempfile.TemporaryDirectory() as short:
        by_path = getattr(request, "param", "") == "path"
        listener = Listener(f"{short}/notify" if by_path else f"@fairsteer-test-{uuid.uuid4().hex}")
        with listener.line:
            yield listener


def watched(status="hpc: steady"):
    return SimpleNamespace(status=status, progressing=True)


@pytest.mark.parametrize("systemd", ["path", "abstract"], indirect=True)
def test_a_daemons_life(systemd):
    notifier = Notifier(Manager(systemd.address, 0.2), watched())
    notifier.configure(None)
    assert systemd.next() == {"READY": "1", "STATUS": "hpc: steady"}
    assert systemd.next() == {"WATCHDOG": "1", "STATUS": "hpc: steady"}
    before = time.monotonic_ns() // 1000
    with notifier.reloading():
        notifier.configure(None)
        assert before <= int(systemd.until("RELOADING")["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
    assert systemd.until("READY")
    notifier.stop()
    assert systemd.until("STOPPING") == {"STOPPING": "1", "STATUS": "stopping"}


def test_the_watchdog_is_fed_only_while_there_is_progress(systemd, caplog):
    daemon = watched("hpc: failed")
    notifier, heard = Notifier(Manager(systemd.address, 120), daemon), []
    for daemon.progressing in (True, False, False, True):
        notifier.look()
        heard.append(systemd.next())
    fed, stuck = {"WATCHDOG": "1", "STATUS": "hpc: failed"}, {"STATUS": "stuck: hpc: failed"}
    assert heard == [fed, stuck, stuck, fed]
    assert caplog.text.count("a cycle is stuck") == 1


@pytest.mark.parametrize(
    "status", ["a\nWATCHDOG=1\r\nb", "😀" * 5000, "\udcff"], ids=["lines", "long", "bytes"]
)
def test_a_status_stays_one_field(systemd, status):
    Notifier(Manager(systemd.address, None), watched(status)).look()
    assert list(systemd.next()) == ["STATUS"]


@pytest.mark.parametrize("name", ["gone", "x" * 200])
def test_nobody_listening_is_said_once(tmp_path, caplog, name):
    notifier = Notifier(Manager(str(tmp_path / name), 120), watched())
    notifier.look()
    notifier.stop()
    assert caplog.text.count("systemd cannot be told") == 1


@pytest.mark.parametrize(
    ("micros", "pid", "seconds"),
    [("1500000", "", 1.5), ("1500000", str(os.getpid()), 1.5), ("1500000", "0", None), ("0", "", None)],
    ids=["anyone's", "ours", "another's", "off"],
)
def test_the_variables_are_read_and_removed(micros, pid, seconds):
    environment = {"NOTIFY_SOCKET": "@n", "WATCHDOG_USEC": micros, "WATCHDOG_PID": pid, "PATH": "/bin"}
    assert Manager.take_from(environment) == Manager("@n", seconds)
    assert environment == {"PATH": "/bin"}


@settings(derandomize=True, max_examples=50)
@given(st.sampled_from(["", "@n", "/n", "n", "vsock:2:9"]), st.text("019-² e.", max_size=30))
def test_odd_variables_do_no_harm(address, micros):
    manager = Manager.take_from({"NOTIFY_SOCKET": address, "WATCHDOG_USEC": micros})
    assert (manager is not None) == (address in ("@n", "/n"))
    assert manager is None or manager.watchdog is None or manager.watchdog > 0


SCONTROL = """#!/bin/sh
export -p > "$0.draft" && /bin/mv "$0.draft" "$0.env"
while [ -e "$0.hang" ]; do /bin/sleep 0.05; done
echo Unable to contact slurm controller >&2
exit 1
"""


def test_the_real_daemon_is_kept_alive_while_slurm_is_down_but_not_while_stuck(
    systemd, tmp_path, monkeypatch
):
    (tmp_path / "scontrol").write_text(SCONTROL)
    (tmp_path / "scontrol").chmod(0o755)
    (tmp_path / "policy.yaml").write_text("period: week\ndomains: {ai: {share: 100, accounts: [ai]}}\n")
    config, slurm = tmp_path / "fairsteer.yaml", {"environment": {"PATH": str(tmp_path)}}
    pace = {"cycle": "1s", "standby": {"stuck_after": "1s"}}
    config.write_text(json.dumps({"clusters": {"hpc": {"slurm": slurm}}} | pace))
    monkeypatch.setenv("NOTIFY_SOCKET", systemd.address)
    monkeypatch.setenv("WATCHDOG_USEC", "400000")
    with cli.daemon(config) as daemon:
        assert "READY" in systemd.next()
        while "failed" not in systemd.until("WATCHDOG")["STATUS"]:
            pass
        (tmp_path / "scontrol.hang").touch()
        try:
            while not (message := systemd.next())["STATUS"].startswith("stuck"):
                pass
        finally:
            (tmp_path / "scontrol.hang").unlink()
        assert "WATCHDOG" not in message
        config.write_text("clusters: [")
        daemon.send_signal(signal.SIGHUP)
        assert systemd.until("RELOADING") and systemd.until("READY") and systemd.until("WATCHDOG")
        assert "reload refused" in daemon.log()
    assert systemd.until("STOPPING")
    inherited = (tmp_path / "scontrol.env").read_text()
    assert "SLURM_TIME_FORMAT" in inherited
    assert "NOTIFY_SOCKET" not in inherited and "WATCHDOG_USEC" not in inherited
