"""Runs docker-compose.yml for real, and fails unless it keeps the promises of docs/containers.md.

It is a compose project of its own on a free port, so it leaves a stack that is already up alone.
"""

import argparse
import contextlib
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

import httpx
import yaml

from fairsteer.errors import FairsteerError
from fairsteer.testbed.processes import ServiceError, call, free_ports
from fairsteer.testbed.stack.running import say, wait_for

ROOT = Path(__file__).resolve().parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
WITHIN, HELD_FOR, LONGEST = 3, 60, 600  # points, seconds, seconds
SECRETS = {
    "slurmdbd": ["munge/key", "jwt/key", "accounting/password"],
    "postgres": ["store-writer/pgpass", "store-reader/pgpass"],
    "daemon": ["rest/token"],
    "dashboard": ["dashboard/token"],
}


@dataclass(frozen=True)
class Stack:
    compose: Sequence[str]
    project: str
    port: int

    def run(self, *words: str, timeout: float = 300) -> str:
        env = {**os.environ, "FAIRSTEER_PORT": str(self.port)}
        return call([*self.compose, "--project-name", self.project, *words], env, timeout, cwd=ROOT)

    def build(self) -> None:
        said = self.run("build", timeout=3600)
        if re.search(r"^exit code: [1-9]", said, re.M):  # podman-compose 1.0 exits with 0 all the same
            raise ServiceError(f"a build failed; `{shlex.join(self.compose)} build` shows why")

    @property
    def engine(self) -> str:
        """It is asked directly, as podman-compose 1.0 drops a command's status and adds to its output."""
        return "podman" if "podman" in Path(self.compose[0]).name else "docker"

    def ask(self, *words: str) -> str:
        return call([self.engine, *words], os.environ, 120)

    def container(self, service: str) -> str:
        labels = {"project": self.project, "service": service}
        filters = [f"--filter=label=com.docker.compose.{key}={value}" for key, value in labels.items()]
        if not (found := self.ask("ps", "--all", "--quiet", *filters).strip()):
            raise ServiceError(f"{self.engine} has no container for {service}")
        return found

    def inside(self, service: str, *argv: str) -> str:
        return self.ask("exec", self.container(service), *argv)

    def log(self, service: str) -> str:
        argv = [self.engine, "logs", self.container(service)]
        done = subprocess.run(argv, stdout=PIPE, stderr=STDOUT, timeout=120, text=True, errors="replace")
        if done.returncode:
            raise ServiceError(f"cannot read the log of {service}: {done.stdout[-300:]}")
        return done.stdout

    def secret(self, service: str, name: str) -> str:
        return self.inside(service, "cat", f"/secrets/{name}").strip().rpartition(":")[2]

    def get(self, path: str, token: str) -> httpx.Response:
        url = f"http://127.0.0.1:{self.port}{path}"
        try:
            return httpx.get(url, auth=("check", token), timeout=30, trust_env=False)
        except httpx.HTTPError as error:
            raise ServiceError(f"{url}: {error}") from None

    def priorities(self) -> list[str]:
        argv = ["sacctmgr", "-nP", "show", "assoc", "woplimits", "format=priority"]
        return self.inside("slurmctld", *argv).split()

    def jobs(self, *filters: str) -> list[str]:
        argv = ["sacct", "--noheader", "--allocations", "--duplicates", "--format=jobid", *filters]
        return self.inside("slurmctld", *argv).split()


def require(holds: object, claim: str) -> None:
    if not holds:
        raise ServiceError(f"it is not so that {claim}")
    print(f"ok: {claim}", flush=True)


def up(stack: Stack) -> str:
    """Returns the dashboard's token. It runs the health checks itself, as podman does only under systemd."""
    start = time.monotonic()
    stack.run("up", "--detach", "--no-build", timeout=900)
    for name, service in SERVICES.items():
        kind, *test = service["healthcheck"]["test"]
        argv = ["sh", "-c", *test] if kind == "CMD-SHELL" else test
        wait_for(f"{name} to be healthy", _succeeds(stack, name, argv))
    print(f"ok: all {len(SERVICES)} services were healthy after {time.monotonic() - start:.0f} s", flush=True)
    return stack.secret("dashboard", "dashboard/token")


def _succeeds(stack: Stack, service: str, argv: Sequence[str]) -> Callable[[], bool]:
    return lambda: stack.inside(service, *argv) is not None


def confined(stack: Stack, service: str) -> bool:
    """What the engine has made of the file, since a compose program skips the keys that it does not know."""
    (seen,) = json.loads(stack.ask("inspect", stack.container(service)))
    host, status = seen["HostConfig"], stack.inside(service, "cat", "/proc/self/status")
    limited = host["ReadonlyRootfs"] and host["Memory"] > 0 and (host["PidsLimit"] or 0) > 0
    powerless = re.search(r"^Uid:\t[1-9].*^CapBnd:\t0+$.*^NoNewPrivs:\t1", status, re.M | re.S)
    return bool(limited and powerless)


def stamp() -> str:
    """Now, as Slurm's commands take it in a container."""
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime())


def restart_a_node(stack: Stack) -> None:
    stack.run("restart", "gpu1")
    done = ["--nodelist=gpu1", "--state=COMPLETED", f"--starttime={stamp()}", "--endtime=now"]
    wait_for("gpu1 to finish jobs after its restart", lambda: len(stack.jobs(*done)) > 8, seconds=90)
    print("ok: a node runs jobs again after a restart", flush=True)


def converge(stack: Stack, token: str) -> None:
    """Unsteered, each domain gets a third, which is an error of 17.8 points."""
    start, within = time.monotonic(), []
    while (now := time.monotonic() - start) < LONGEST:
        shares = stack.get("/api/v1/shares", token).json()
        error = 100 * (1 if shares.get("mae") is None else shares["mae"])
        each = ", ".join(f"{d['name']} {d['delivered_share'] or 0:.1%}" for d in shares.get("domains", ()))
        say(f"{now:4.0f} s: error {error:.1f} points; {each}")
        within = [*within, (now, shares["at"])] if error <= WITHIN else []
        # A daemon that has stopped leaves its last figures standing.
        if within and now - within[0][0] >= HELD_FOR and shares["at"] != within[-2][1]:
            print(f"ok: the error has stayed within {WITHIN} points for {HELD_FOR} s", flush=True)
            return
        time.sleep(10)
    raise ServiceError(f"in {LONGEST} s, new cycles never stayed within {WITHIN} points for {HELD_FOR} s")


def show_logs(stack: Stack) -> None:
    """They go with the containers."""
    for service in SERVICES:
        with contextlib.suppress(ServiceError):
            say("\n  ".join([f"The log of {service} ends:", *stack.log(service).splitlines()[-10:]]))


def check(stack: Stack) -> None:
    token = up(stack)
    require(all(confined(stack, name) for name in SERVICES), "each has its limits, and no privilege")
    converge(stack, token)
    require(stack.get("/", "").status_code == 401, "the dashboard asks for its token")
    pdf = stack.get("/api/v1/report?format=pdf", token).content
    require(pdf.startswith(b"%PDF") and b"OpenSans" in pdf, "it makes a PDF in the image's font")
    made = {stack.secret(service, name) for service, names in SECRETS.items() for name in names}
    logs = "".join(map(stack.log, SERVICES))
    require(len(made) == sum(map(len, SECRETS.values())), "the secrets all differ")
    require("cycle 1 " in logs and not any(secret in logs for secret in made), "no log holds a secret")
    restart_a_node(stack)

    require(stack.priorities(), "the daemon has set priorities in Slurm")
    stack.inside("daemon", "fairsteer", "release")
    require(not stack.priorities(), "`release` has cleared them")

    stack.run("down")
    stopped = stamp()
    require(up(stack) == token, "the token is the same after `down` and `up`")
    require(stack.get("/api/v1/status", token).json()["paused"], "the store has kept the pause")
    stack.inside("daemon", "fairsteer", "resume")
    wait_for("new priorities", stack.priorities)
    converge(stack, token)
    meanwhile = stack.jobs("--state=RUNNING", f"--starttime={stopped}", f"--endtime={stopped}")
    require(not meanwhile, "accounting has no job running while the stack was down")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compose", default="docker compose", help="such as podman-compose")
    parser.add_argument("--no-build", action="store_true", help="use the images that are there")
    asked = parser.parse_args()
    project = f"fairsteer-check-{secrets.token_hex(3)}"
    stack = Stack(shlex.split(asked.compose), project, free_ports(1)[0])
    say(f"The project is {project}, and its dashboard will be on port {stack.port}")
    try:
        if not asked.no_build:
            stack.build()
        try:
            check(stack)
        except ServiceError:
            show_logs(stack)
            raise
        finally:
            stack.run("down", "--volumes")
    except FairsteerError as error:
        say(f"error: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
