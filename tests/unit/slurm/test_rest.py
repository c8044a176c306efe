"""The way through slurmrestd, against servers that misbehave and against recorded replies."""

import base64
import contextlib
import gzip
import http.server
import json
import logging
import os
import shutil
import socketserver
import ssl
import subprocess
import tempfile
import threading
import traceback
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairsteer.errors import InputError, SchedulerError
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm.rest.adapter import SlurmRest
from fairsteer.schedulers.slurm.rest.client import Client
from fairsteer.settings.config import load_config
from fairsteer.settings.slurm import Rest


def token(**claims):
    payload = base64.urlsafe_b64encode(json.dumps({"sun": "root"} | claims).encode()).decode().rstrip("=")
    return f"eyJhbGciOiJIUzI1NiJ9.{payload}.c2VjcmV0"


def number(value):
    return {"set": value is not None, "infinite": value is None, "number": value or 0}


def reply(cluster="hpc", **parts):
    return {"meta": {"slurm": {"cluster": cluster}}, "errors": [], "warnings": []} | parts


def association(id_):
    lists = {"total": [], "group": {"minutes": [], "active": []}, "per": {"job": [], "node": []}}
    names = {"account": f"a{id_}", "cluster": "hpc", "user": "", "partition": "", "parent_account": "root"}
    limits = {"max": {"tres": lists | {"minutes": {"total": [], "per": {"job": []}}}}}
    return names | limits | {"id": id_, "priority": number(None), "shares_raw": 1, "qos": ["normal"]}


def waiting(id_):
    times = {"submit_time": number(1_700_000_000), "time_limit": number(90), "priority": number(5)}
    return times | {"job_id": id_, "job_state": ["PENDING"], "nice": -3, "tres_req_str": "gres/gpu=2"}


def site(size=1, mode="DISABLED"):
    """The replies of a cluster with `size` accounts and jobs, by the end of their paths."""
    limits = {"factor": number(None), "max": {"tres": {"total": []}}}
    qos = {"id": 1, "name": "normal", "flags": [], "limits": limits, "preempt": {"list": [], "mode": [mode]}}
    node = {"name": "g1", "partitions": ["gpu"], "state": ["IDLE"], "cpus": 8, "gres": "gpu:4"}
    partition = {"name": "gpu", "priority": {"job_factor": 1, "tier": 1}, "nodes": {"total": 1}}
    return {
        "slurm/ping": reply(),
        "slurm/diag": reply(statistics={"dbd_agent_queue_size": 7}),
        "slurm/jobs": reply(jobs=[waiting(n + 1) for n in range(size)]),
        "slurm/nodes": reply(nodes=[node]),
        "slurm/partitions": reply(partitions=[partition]),
        "slurm/reservations": reply(reservations=[]),
        "slurmdb/associations": reply(associations=[association(n + 1) for n in range(size)]),
        "slurmdb/clusters": reply(clusters=[{"name": "hpc"}]),
        "slurmdb/jobs": reply(jobs=[]),
        "slurmdb/qos": reply(qos=[qos]),
    }


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.seen.append((self.command, self.path, self.headers))
        _, plugin, version, name, *_ = self.path.split("/")
        answer = server.replies.get(f"{plugin}/{name}") if version in server.versions else None
        with contextlib.suppress(OSError):
            answer(self) if callable(answer) else self.say(200 if answer else 404, json.dumps(answer))

    do_POST = do_GET

    def say(self, status, text, **headers):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(text.encode())} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())


@contextlib.contextmanager
def serving(server):
    server.replies, server.versions, server.seen, server.over = site(), ["v0.0.42"], [], threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()


def tcp_server():
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_address[1]}"
    return server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("SLURM_JWT", token())
    with serving(tcp_server()) as running:
        yield running


def adapter(server, timeout=30, **more):
    return SlurmRest("hpc", Rest(**{"url": server.url} | more), timeout=timeout, site_factors=True)


def failure(call):
    with pytest.raises(SchedulerError) as caught:
        call()
    assert token() not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_the_newest_version_on_offer_is_used_until_it_goes(server):
    server.versions = ["v0.0.40", "v0.0.41", "v0.0.42", "v0.0.45"]
    client = Client("hpc", Rest(url=server.url), 30)
    assert client.version == "v0.0.42"
    server.versions = ["v0.0.43", "v0.0.44"]
    assert "404" in failure(lambda: client.get("slurm/diag/"))
    assert client.version == "v0.0.44"
    assert "asked for v0.0.41. Leave out" in failure(adapter(server, api="v0.0.41").snapshot)
    server.versions = ["v0.0.40"]
    assert "v0.0.41, v0.0.42, v0.0.43, v0.0.44" in failure(adapter(server).snapshot)


def test_requests_do_not_grow_with_accounts_or_jobs(server):
    counts = []
    for size in (1, 1500):
        server.replies, server.seen = site(size), []
        slurm = adapter(server, site_factor_as_nice=True)
        snapshot = slurm.snapshot()
        slurm.jobs_between(0, 2**31)
        slurm.jobs_by_id([job.job_id for job in snapshot.queue])
        assert (len(snapshot.accounts), len(snapshot.queue), snapshot.accounting_backlog) == (size, size, 7)
        assert snapshot.values[Knob(Kind.JOB, str(size), Field.SITE_FACTOR)] == 3
        counts.append(len(server.seen))
    assert counts[0] == counts[1]


def hang(handler):
    handler.server.over.wait(60)


def trickle(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while not handler.server.over.wait(0.05):
        handler.wfile.write(b"x")


@pytest.mark.parametrize("behaviour", [hang, trickle])
def test_the_timeout_covers_the_whole_exchange(server, behaviour):
    server.replies["slurm/ping"] = behaviour
    assert "no whole answer within 0.5 seconds" in failure(adapter(server, timeout=0.5).snapshot)


def flood(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        handler.wfile.write(b" " * 65536)


IGNORED = [{"description": 'Ignoring unknown field "Exclude limits from parents"'}]
MISBEHAVIOUR = {
    "is over 1 MB": flood,
    "does not speak HTTP": lambda h: h.wfile.write(token().encode() + b"\r\n\r\n"),
    "broke off": lambda h: h.say(200, "{", **{"Content-Length": 99}),
    'HTTP status 200, \'{"meta"': lambda h: h.say(200, json.dumps(reply())[:-1]),
    "'<p> [1m(the token)'": lambda h: h.say(502, f"<p>\x1b[1m{h.headers['X-SLURM-USER-TOKEN']}"),
    "refused the token in SLURM_JWT": lambda h: h.say(401, "Authentication failure"),
    "not laid out as expected": lambda h: h.say(200, "[" * 100_000),
    "HTTP status 500": lambda h: h.say(500, json.dumps(reply(associations=[]))),
    "it lacks 'associations'": reply(),
    "is not a list": reply(associations={}),
    "serves 'other'": reply("other", associations=[]),
    "Lost: Table gone": reply(associations=[], errors=[{"description": "Lost", "error": "Table gone"}]),
    "Ignoring unknown field": reply(associations=[association(1)], warnings=IGNORED),
}


@pytest.mark.parametrize("message", MISBEHAVIOUR)
def test_a_bad_reply_is_an_error_and_nothing_is_written_after_it(server, message):
    server.replies["slurmdb/associations"] = MISBEHAVIOUR[message]
    slurm = adapter(server, max_reply_mb=1)
    assert message in failure(lambda: slurm.write([Knob(Kind.ACCOUNT, "a1", Field.PRIORITY)], 5))
    assert {method for method, _, _ in server.seen} == {"GET"}


JSON = st.sampled_from([None, True, -1, 2**70, 1.5, float("inf"), "", "x", [], [1], [{}], {}, {"set": True}])


@given(st.data())
@settings(max_examples=80, suppress_health_check=list(HealthCheck))
def test_a_reply_of_any_shape_gives_a_snapshot_or_a_message(server, data):
    server.replies = place = site()
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not (isinstance(place[key], dict | list) and place[key] and data.draw(st.integers(0, 9))):
            break
        place = place[key]
    place[key] = data.draw(JSON)
    with contextlib.suppress(SchedulerError):
        assert len(adapter(server, api="v0.0.42").snapshot().queue) <= 1


def test_the_token_goes_to_no_proxy_no_redirect_and_no_log(server, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with serving(tcp_server()) as other:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        server.replies["slurm/nodes"] = lambda h: h.say(307, "", Location=other.url + h.path)
        assert "redirect" in failure(adapter(server).snapshot)
    assert not other.seen
    assert caplog.text and token() not in caplog.text


def test_not_modified_is_not_called_a_redirect(server):
    server.replies["slurm/nodes"] = lambda h: h.say(304, "")
    said = failure(adapter(server).snapshot)
    assert "304 (not modified)" in said and "redirect" not in said


def test_the_token_file_is_read_for_every_request(server, tmp_path):
    file = tmp_path / "token"
    slurm = adapter(server, token_file=file, user="steer")
    assert "Could not read the token file" in failure(slurm.snapshot)
    for claim, form in enumerate(("{}", "SLURM_JWT={}\n", "\ufeffexport SLURM_JWT='{}'\r\n")):
        file.write_text(form.format(token(iat=claim)))
        slurm.jobs_between(0, 2**31)
        headers = server.seen[-1][2]
        assert (headers["X-SLURM-USER-TOKEN"], headers["X-SLURM-USER-NAME"]) == (token(iat=claim), "steer")
    server.seen.clear()
    for text, message in {
        token(exp=86400): "expired at 1970-01-02 00:00 UTC",
        f"{token()}\n{token()}": "does not hold one JSON Web Token",
        "a.b.c": "does not hold one JSON Web Token",
        "": "does not hold one JSON Web Token",
        "x" * 20_000: "larger than the limit",
    }.items():
        file.write_text(text)
        assert message in failure(slurm.snapshot)
    assert not server.seen


def test_without_a_token_or_a_server_the_message_says_which(server, monkeypatch, tmp_path):
    assert "Check that slurmrestd is running" in failure(
        adapter(server, url=f"unix://{tmp_path}/no").snapshot
    )
    monkeypatch.delenv("SLURM_JWT")
    assert "needs a token" in failure(adapter(server).snapshot)


def test_a_unix_socket(server):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are too long for a socket
        with serving(socketserver.ThreadingUnixStreamServer(f"{folder}/s", Handler)):
            assert adapter(server, url=f"unix://{folder}/s").snapshot().accounts == {"a1": "root"}
        assert not server.seen


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_needs_a_certificate_that_is_trusted(server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *options.split(), "-keyout", key, "-out", certificate], check=True, timeout=60)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    secure = tcp_server()
    secure.socket, secure.url = context.wrap_socket(secure.socket, server_side=True), f"https{secure.url[4:]}"
    with serving(secure):
        assert "authority's certificate" in failure(adapter(secure).snapshot)
        assert "Name a PEM file" in failure(adapter(secure, ca_file=key).snapshot)
        assert not secure.seen
        assert adapter(secure, ca_file=certificate).snapshot().accounts == {"a1": "root"}


@pytest.mark.parametrize(
    ("slurm", "message"),
    [
        ("{via: rest}", "needs a block `rest`"),
        ("{rest: {url: 'https://slurm.invalid'}}", "no effect without `via: rest`"),
        ("{via: rest, rest: {url: 'http://slurm.invalid:6820'}}", "unencrypted"),
        ("{via: rest, rest: {url: 'http://127.0.0.1.invalid'}}", "unencrypted"),
        ("{via: rest, rest: {url: 'https://me:hunter2@slurm.invalid'}}", "no user, password"),
        ("{via: rest, rest: {url: 'slurm.invalid:6820'}}", "write https://HOST:PORT"),
        ("{via: rest, rest: {url: 'unix://run/socket'}}", "write https://HOST:PORT"),
        ("{via: rest, rest: {url: 'http://[::1]', token_file: token}}", "whole path"),
        ("{via: rest, rest: {url: 'http://localhost', api: v0.0.40}}", "v0.0.41"),
        ("{via: rest, rest: {url: 'http://slurm.invalid', allow_plain_http: true, usr: x}}", "mean 'user'"),
    ],
)
def test_settings_that_are_refused(tmp_path, slurm, message):
    (file := tmp_path / "fairsteer.yaml").write_text(f"clusters:\n  hpc:\n    slurm: {slurm}\n")
    with pytest.raises(InputError, match="line 3") as caught:
        load_config(file)
    assert message in str(caught.value) and "hunter2" not in str(caught.value)


CONFIG = {
    **dict.fromkeys(("BOOT_TIME", "PreemptMode", "PreemptType", "PrivateData", "SchedulerParameters"), ""),
    "AccountingStorageEnforce": "limits",
    "AccountingStorageTRES": "gres/gpu",
    "ClusterName": "hpc",
    "PriorityType": "priority/multifactor",
    "PriorityWeightAssoc": "1000",
    "PriorityWeightQOS": "1000",
    "SlurmUser": "slurm(64030)",
}
KNOBS = {
    "account_priority": {Knob(Kind.ACCOUNT, "a1", Field.PRIORITY): "ai"},
    "qos_priority": {Knob(Kind.QOS, "normal", Field.PRIORITY): "ai"},
    "job_site_factor": {},
}


def blocking(server, folder, config=CONFIG, age=0, accept=False, **more):
    (file := folder / "config.txt").write_text("".join(f"{key} = {value}\n" for key, value in config.items()))
    os.utime(file, (0, file.stat().st_mtime - age))
    slurm = adapter(server, **{"config_dump": file, "site_factor_as_nice": True} | more)
    findings = slurm.inspect(slurm.snapshot(), Reach("gpu", KNOBS, {}, frozenset(), accept))
    return {(finding.check, finding.lever) for finding in findings if finding.blocks}


def test_no_lever_writes_without_whole_and_fresh_settings(server, tmp_path):
    assert blocking(server, tmp_path) == set()
    for fault in (
        {"config_dump": None},
        {"config_dump": tmp_path / "missing"},
        {"config": {key: value for key, value in CONFIG.items() if key != "PreemptType"}},
        {"config": CONFIG | {"ClusterName": "other"}},
        {"age": 25 * 3600},
    ):
        assert blocking(server, tmp_path, **fault) == {("rest-config", None)}
    weightless = CONFIG | {"PriorityWeightAssoc": "0"}
    assert blocking(server, tmp_path, weightless) == {("priority-weight", "account_priority")}


def test_nice_is_left_alone_unless_the_site_allows_it(server, tmp_path):
    assert blocking(server, tmp_path, site_factor_as_nice=False) == {("rest-site-factor", "job_site_factor")}
    knob = Knob(Kind.JOB, "1", Field.SITE_FACTOR)
    assert adapter(server).read([knob]) == {}
    assert "Refused" in failure(lambda: adapter(server).write([knob], 5))


def test_preemption_that_the_api_cannot_show_blocks_priority_levers(server, tmp_path):
    doubts = {("preemption", lever) for lever in KNOBS}
    by_qos, by_tier = (CONFIG | {"PreemptType": f"preempt/{name}"} for name in ("qos", "partition_prio"))
    assert blocking(server, tmp_path, by_qos) == set()
    assert blocking(server, tmp_path, by_tier) == doubts
    server.replies = site(mode="REQUEUE")
    assert blocking(server, tmp_path, by_qos) == doubts | {("rest-qos", "qos_priority")}
    assert blocking(server, tmp_path, by_qos, accept=True) == {("rest-qos", "qos_priority")}


@pytest.mark.parametrize("release", ["24.05_v0.0.41", "24.11_v0.0.42", "25.11_v0.0.44"])
def test_recorded_replies(server, shared_data, release):
    def recorded(name):
        (file,) = (shared_data / "accounting" / "slurmrestd" / release).glob(f"{name}.json*")
        found = json.loads(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
        return found | {"meta": reply()["meta"]}

    server.versions = [release.partition("_")[2]]
    for name in ("slurm/ping", "slurm/jobs", "slurm/nodes", "slurm/partitions", "slurmdb/associations"):
        server.replies[name] = recorded(name.replace("/", "-"))
    server.replies |= {
        "slurmdb/qos": recorded("slurm-qos"),
        "slurmdb/jobs": recorded("slurmdb-job-completed"),
    }
    slurm = adapter(server)
    snapshot, replies = slurm.snapshot(), server.replies

    states = Counter(job["job_state"][0] for job in replies["slurm/jobs"]["jobs"])
    running = sum(job.standing == "running" for job in snapshot.queue)
    assert (running, len(snapshot.queue) - running) == (states["RUNNING"], states["PENDING"])
    nodes = replies["slurm/nodes"]["nodes"]
    assert {n.name: (n.size.cpus, n.size.gpus > 0) for n in snapshot.nodes} == {
        node["name"]: (node["cpus"], "gpu" in node["gres"]) for node in nodes
    }
    assert snapshot.accounts["scientists"] == "root"
    assert snapshot.site.qos["normal"].gpu_cap is None
    (record,) = slurm.jobs_between(0, 2**31)
    (item,) = replies["slurmdb/jobs"]["jobs"]
    assert (record.job_id, record.start, record.end) == (
        str(item["job_id"]),
        item["time"]["start"],
        item["time"]["end"],
    )

    server.replies["slurmdb/jobs"] = recorded("slurmdb-job-unfound")
    assert slurm.jobs_by_id(["1"]) == []


def test_loans_are_reported_as_having_no_effect(server):
    slurm, reach = adapter(server), Reach("gpu", {}, {}, frozenset(), loan_qos=frozenset({"normal"}))
    findings = slurm.inspect(slurm.snapshot(), reach)
    assert ("rest-loans", "loans") in {(f.check, f.lever) for f in findings if f.blocks}
