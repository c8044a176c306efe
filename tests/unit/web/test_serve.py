"""The command: what it refuses, and a real process from start to stop."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys

import httpx
import pytest

from fairsteer.testbed.packages import Unavailable
from fairsteer.web.server import Place
from support import cli
from support.dashboard import TOKEN
from support.services import skip_if_unavailable

PROXY = ["--trusted-proxy", "192.0.2.1", "--proxy-header", "X-Remote-User"]


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("FAIRSTEER_TOKEN", raising=False)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--host", "0.0.0.0"], "needs a token or a proxy"),
        (["--host", "::"], "needs a token or a proxy"),
        (["--host", "a..b"], "--host 'a..b' is no address"),
        (["--host", "192.0.2.1", *PROXY], "not an address of this machine"),
        (["--port", "70000"], "65535"),
        (PROXY[:2], "needs --proxy-header"),
        (PROXY[2:], "needs --trusted-proxy"),
        (["--trusted-proxy", "0.0.0.0/0", *PROXY[2:]], "not a proxy's own address"),
        (["--trusted-proxy", "proxy.example", *PROXY[2:]], "write an address"),
        ([*PROXY[:3], "X-Forwarded-For"], "whether or not anybody has signed in"),
        ([*PROXY[:3], "X-User: ada"], "no header's name"),
        (["--allow-host", "https://a.example"], "no host's name"),
        (["--path-prefix", "/a/../b"], "write a path"),
        (["--token-file", "absent"], "--token-file absent: no such file"),
        (["--tls-key", "absent"], "needs --tls-cert"),
        (["--tls-cert", "absent"], "--tls-cert absent cannot be read"),
        (["--tls-cert", __file__], "not a certificate and its key"),
        (["--cluster", "other"], "there are: c"),
        (["--policy", "absent.yaml"], "absent.yaml: no such file"),
    ],
)
def test_refusals(still, flags, said):
    assert said in cli.refusal("serve", "--store", still.url, "--port", 0, *flags)


def test_it_makes_no_store(tmp_path):
    assert "no store is there yet" in cli.refusal("serve", "--store", tmp_path / "new.db", "--port", 0)
    assert not [*tmp_path.iterdir()]


def test_a_port_in_use(still):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli.run("serve", "--store", still.url, "--port", port)
    assert result.code == 1 and f"port {port} of 127.0.0.1 is in use" in result.err


def test_a_connection_sends_small_answers_at_once():
    with (
        Place.of("127.0.0.1", 0).listen() as listener,
        socket.create_connection(listener.getsockname(), 30),
        listener.accept()[0] as connection,
    ):
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def serving(scene, *flags):
    command = [
        sys.executable,
        "-m",
        "fairsteer",
        "serve",
        "--store",
        scene.url,
        "--port",
        "0",
        *map(str, flags),
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, env=os.environ | {"FAIRSTEER_TOKEN": TOKEN}, **pipes)


def stopped(process, number):
    """Its log."""
    process.send_signal(number)
    log = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and TOKEN not in log and "Traceback" not in log, log
    return log


def test_on_every_address_nobody_can_pose_as_the_proxy(still):
    process = serving(still, "--host", "0.0.0.0", *PROXY)
    try:
        address = process.stdout.readline().strip().replace("0.0.0.0", "127.0.0.1")
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            posing = {"X-Forwarded-For": "192.0.2.1", "X-Remote-User": "ada"}
            assert client.get("healthz", headers=posing, params={"token": TOKEN}).status_code == 401
            assert client.get("healthz", auth=("", TOKEN)).json() == {"ok": True}
            assert client.head("", auth=("", TOKEN)).status_code == 200
        assert "the token travels unencrypted" in stopped(process, signal.SIGTERM)
    finally:
        process.kill()


def test_with_tls_and_a_prefix_until_ctrl_c(still, tmp_path):
    with skip_if_unavailable():
        if not shutil.which("openssl"):
            raise Unavailable("openssl is not on PATH")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    words = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -addext"
    making = [*words.split(), "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(making, check=True, capture_output=True, timeout=60)
    process = serving(still, "--tls-cert", cert, "--tls-key", key, "--path-prefix", "gpus/")
    try:
        address = process.stdout.readline().strip()
        assert address.startswith("https://127.0.0.1:") and address.endswith("/gpus/")
        with httpx.Client(
            verify=ssl.create_default_context(cafile=cert), trust_env=False, timeout=60
        ) as client:
            assert client.get(address).status_code == 401
            page = client.get(address[:-1], auth=("", TOKEN), follow_redirects=True)
        assert page.url == address and "<h1>Shares" in page.text
        assert "unencrypted" not in stopped(process, signal.SIGINT)
    finally:
        process.kill()
