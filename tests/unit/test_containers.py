"""What docker-compose.yml and the Dockerfile promise, as far as it shows without a container."""

import re
import runpy
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from fairsteer.testbed import layout
from fairsteer.testbed.processes import ServiceError
from fairsteer.testbed.stack import __main__ as entry
from fairsteer.testbed.stack import cluster, running, volumes

ROOT = Path(__file__).resolve().parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
each_service = pytest.mark.parametrize("service", SERVICES.values(), ids=list(SERVICES))
# A key that is not here, such as privileged, pid, network_mode, cap_add or devices, could open the host.
HARMLESS = {
    *("image", "build", "pull_policy", "entrypoint", "command", "environment", "hostname", "user"),
    *("volumes", "tmpfs", "ports", "depends_on", "healthcheck", "restart", "stop_grace_period", "logging"),
    *("read_only", "cap_drop", "security_opt", "mem_limit", "pids_limit"),
}


def mounts(service):
    return [[*mount.split(":"), ""][:3] for mount in service.get("volumes", ())]


def test_only_the_dashboard_is_published_and_on_loopback():
    ports = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert list(ports) == ["dashboard"]
    assert all(port.startswith("127.0.0.1:") for port in ports["dashboard"])


@each_service
def test_a_service_is_confined(service):
    assert set(service) <= HARMLESS
    assert service["read_only"] and service["mem_limit"] and service["pids_limit"] > 0
    assert (service["cap_drop"], service["security_opt"]) == (["ALL"], ["no-new-privileges"])
    assert service.get("user", cluster.OPERATOR) == cluster.OPERATOR
    for source, _, options in mounts(service):
        if source in COMPOSE["volumes"]:
            assert COMPOSE["volumes"][source] is None  # options could bind it to a folder of the host
        else:
            assert (ROOT / source).resolve(strict=True).is_relative_to(ROOT)
            assert "ro" in options.split(",")


@each_service
def test_a_service_has_a_health_check_and_code_that_starts_it(service):
    assert service["healthcheck"]["test"][0] in ("CMD", "CMD-SHELL")
    assert service["command"][0] in entry.SERVICES


def test_each_secret_has_one_maker_and_reaches_only_those_who_need_it():
    seen = {}
    for name, service in SERVICES.items():
        for _, target, options in mounts(service):
            if target.startswith("/secrets/"):
                seen.setdefault(Path(target).name, {"": [], "ro": []})[options].append(name)
    assert {secret: (who[""], who["ro"]) for secret, who in seen.items()} == {
        "munge": (["slurmdbd"], ["gpu1", "gpu2", "slurmctld", "load"]),
        "jwt": (["slurmdbd"], ["slurmctld"]),
        "accounting": (["mariadb"], ["slurmdbd"]),
        "rest": (["slurmctld"], ["daemon"]),
        "store-writer": (["postgres"], ["daemon"]),
        "store-reader": (["postgres"], ["dashboard"]),
        "dashboard": (["dashboard"], []),
    }


def test_no_secret_is_written_in_the_files():
    variables = [pair for service in SERVICES.values() for pair in service.get("environment", {}).items()]
    assert {name for name, _ in variables} == {"FAIRSTEER_CONFIG", "PGPASSFILE"}
    for name in ("docker-compose.yml", "Dockerfile", "containers/fairsteer.yaml"):
        text = (ROOT / name).read_text()
        assert not re.search(r"(?i)(password|token|secret|jwt|key)\w*(=|: +)[^/\s]|://\w+:\S+@", text), name


def test_a_secret_is_random_private_and_made_once(tmp_path, monkeypatch):
    monkeypatch.setattr(volumes, "SECRETS", tmp_path)
    first = volumes.own("one").read_text()
    assert len(first) == 64
    assert volumes.own("one").read_text() == first != volumes.own("two").read_text()
    assert volumes.given("one").stat().st_mode & 0o777 == 0o600


def test_a_database_is_made_once_but_again_if_that_was_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(volumes, "DATA", tmp_path)

    def cut_short():
        (tmp_path / "database" / "half").touch()
        raise ServiceError("stopped")

    with pytest.raises(ServiceError):
        volumes.database(cut_short)
    volumes.database((tmp_path / "database" / "whole").touch)
    volumes.database(cut_short)
    assert [file.name for file in (tmp_path / "database").iterdir()] == ["whole"]


def settings(name, where):
    lines = layout.render(name, where, password="made-up").splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))


def test_slurm_is_set_up_as_in_the_process_testbed_but_for_the_addresses():
    local = layout.Layout(**vars(cluster.LAYOUT) | {"networked": False})
    differences = {}
    for name in ("slurm.conf", "slurmdbd.conf"):
        differences |= settings(name, cluster.LAYOUT).items() - settings(name, local).items()
    assert differences.pop("NodeName").startswith("gpu2 NodeAddr=gpu2 ")
    assert differences == {
        "SlurmctldHost": "slurmctld(slurmctld)",
        "AccountingStorageHost": "slurmdbd",
        "DbdHost": "slurmdbd",
        "DbdAddr": "slurmdbd",
        "StorageHost": "mariadb",
    }
    assert not re.search("cgroup", "".join(settings("slurm.conf", cluster.LAYOUT).values()))
    assert [each["hostname"] for each in SERVICES.values() if each["command"] == ["slurmd"]] == cluster.NODES


def test_the_containers_render_the_shared_templates(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_FOLDER", tmp_path)
    cluster._write("slurm.conf")
    template = (ROOT / "slurm-conf" / "testbed" / "slurm.conf").read_text().splitlines()
    assert {line for line in template if "$" not in line} < {
        *(tmp_path / "slurm.conf").read_text().split("\n")
    }
    assert [file.name for file in (ROOT / "containers").rglob("*.c*nf")] == []


def test_the_configuration_is_valid_and_enforces():
    from fairsteer.settings.config import load_config

    config = load_config(ROOT / "containers" / "fairsteer.yaml")
    assert (config.mode, list(config.cluster_names)) == ("enforce", [layout.CLUSTER])
    assert config.policy.resolve() == ROOT / "slurm-conf" / "testbed" / "policy.yaml"


def test_the_images_are_not_root_and_start_from_the_build_argument():
    stages = re.findall(r"^FROM (\S+) AS (\w+)$(.*?)(?=^FROM|\Z)", DOCKERFILE, re.M | re.S)
    steps = {"${BASE_IMAGE}": ""}
    for parent, name, text in stages:
        steps[name] = steps[parent] + text
    for target in ("cluster", "dashboard", "daemon"):
        assert re.findall(r"^USER (.*)", steps[target], re.M)[-1] == "10001:10001"
    assert "\nHEALTHCHECK " in steps["dashboard"] and "\nHEALTHCHECK " in steps["daemon"]
    assert stages[-1][1] == "daemon"
    assert re.search(r"^ARG BASE_IMAGE=debian:[\w-]+$", DOCKERFILE, re.M)


def test_a_build_gets_all_that_the_package_needs():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    assert {Path(folder).parts[0] for folder in [*wheel["packages"], *wheel["force-include"]]} <= set(let_in)


def test_a_wait_ends_with_what_was_missing_and_why():
    with pytest.raises(ServiceError, match=r"waited 0 seconds for the key .*No such file"):
        running.wait_for("the key", (ROOT / "no such key").read_text, seconds=0)


def test_a_container_goes_down_with_any_of_its_programs():
    with (
        running.started([sys.executable, "-c", "import time; time.sleep(60)"], {}) as steady,
        running.started([sys.executable, "-c", "raise SystemExit(3)"], {}) as failing,
    ):
        failing.wait(60)
        with pytest.raises(ServiceError, match="stopped with status 3"):
            running.check(steady, failing)
    assert steady.poll() is not None


def test_the_dashboards_health_check_sends_the_token_and_never_repeats_it(tmp_path):
    class Dashboard(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.headers["Authorization"] == "Bearer right" else 401)
            self.end_headers()

    problem, token = (
        runpy.run_path(str(ROOT / "containers" / "dashboard_health.py"))["problem"],
        tmp_path / "t",
    )
    with HTTPServer(("127.0.0.1", 0), Dashboard) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        said = []
        for text in ("right\n", "wrong", "# a note\nright"):
            token.write_text(text)
            said.append(problem(server.server_port, token))
        server.shutdown()
    assert said == [None, "/healthz answers with status 401", f"{token} must hold the token and nothing else"]
