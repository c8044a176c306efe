"""A real Slurm with accounting and make-believe GPUs, run as plain processes of the current user."""

import contextlib
import os
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.testbed.folders import MARKER, claim, is_claimed, locked, remove_scratch
from fairsteer.testbed.layout import (
    ACCOUNTS,
    CLUSTER,
    Layout,
    account_commands,
    check_overrides,
    check_sizes,
    node_names,
    user_name,
)
from fairsteer.testbed.prepare import prepare, write_slurm_conf
from fairsteer.testbed.processes import (
    LOOPBACK,
    Daemon,
    Process,
    ServiceError,
    all_processes,
    call,
    listening,
    stop_all,
    wait_until,
)
from fairsteer.testbed.rest import start_rest
from fairsteer.testbed.suites import check_suite

_CORE = ("munged", "mariadb", "slurmdbd", "slurmctld")


class AlreadyUp(InputError):
    """The folder holds a testbed that is running."""


class NotUp(InputError):
    """The folder holds no testbed that was started and not yet taken down."""


class Testbed:
    """One cluster. Its files are in `directory/cluster`; the rest of `directory` is the user's."""

    __test__ = False  # pytest would take it for a group of tests
    cluster = CLUSTER
    accounts = ACCOUNTS

    def __init__(self, directory: Path, layout: Layout) -> None:
        self.directory = directory
        self.layout = layout
        self._folder = directory / "cluster"
        self._nodes = node_names(layout.nodes, layout.cpu_nodes)
        self._rest = ["slurmrestd"] if "slurmrestd" in layout.ports else []
        self.services = (*_CORE, *self._rest, *self._nodes)

    @classmethod
    def up(
        cls,
        directory: Path,
        *,
        nodes: int = 4,
        gpus_per_node: int = 4,
        cpu_nodes: int = 1,
        extra_conf: Mapping[str, str] = {},
        suite: str | None = None,
        rest: bool = False,
    ) -> "Testbed":
        """Starts a new cluster in a folder that is new, empty or held a testbed before.

        `suite` names the Debian release whose Slurm to run. `rest` adds slurmrestd, and needs a suite.
        """
        check_sizes(nodes=nodes, gpus_per_node=gpus_per_node, cpu_nodes=cpu_nodes)
        check_overrides(extra_conf)
        check_suite(suite, rest)
        directory = directory.resolve()
        if os.pathsep in str(directory):
            raise InputError(f"{directory} has a colon, so it cannot go on PATH; name another folder")
        claim(directory)
        with locked(directory / MARKER):
            folder = _fresh_folder(directory)
            try:
                testbed = cls(directory, prepare(folder, nodes, gpus_per_node, cpu_nodes, suite, rest))
                testbed.layout.save(folder / "layout.json")
                testbed._start_accounting()
                write_slurm_conf(testbed.layout, extra_conf)
                testbed._restart()
            except BaseException:
                _dismantle(folder)
                raise
        return testbed

    @classmethod
    def open(cls, directory: Path) -> "Testbed":
        """The testbed that `up` started in this folder, perhaps from another process."""
        directory = directory.resolve()
        if is_claimed(directory):
            with contextlib.suppress(FileNotFoundError):
                return cls(directory, Layout.load(directory / "cluster" / "layout.json"))
        raise NotUp(
            f"no testbed is up in {directory}; start one with `fairsteer testbed up --dir {directory}`"
        )

    @property
    def env(self) -> dict[str, str]:
        """The whole environment that a Slurm client needs. Nothing in it is inherited."""
        return dict(self.layout.client_env)

    @property
    def gpus(self) -> int:
        return self.layout.nodes * self.layout.gpus_per_node

    @property
    def release(self) -> str:
        """Slurm's version, such as 24.11.5."""
        return self.run("sinfo", "--version").split()[-1]

    @property
    def rest_url(self) -> str | None:
        return f"http://{LOOPBACK}:{self.layout.ports['slurmrestd']}" if self._rest else None

    def token(self, user: str | None = None, seconds: int = 86400) -> str:
        """A new JWT for slurmrestd. By default it is for the current user, who administers this cluster."""
        said = self.run("scontrol", "token", f"username={user or user_name()}", f"lifespan={seconds}")
        return said.strip().removeprefix("SLURM_JWT=")

    @property
    def processes(self) -> dict[str, Process]:
        """The daemons that are running, by name. A slurmd goes by the name of its node."""
        return _daemons(self._folder)

    def run(self, *argv: str, timeout: float = 60) -> str:
        """Runs a Slurm client against this cluster and returns its output. Raises if it fails."""
        program = self._folder / "bin" / argv[0]
        # In a session of its own, so that Ctrl-C reaches the caller alone.
        return call(
            [program, *argv[1:]], self.env, timeout, cwd=self._folder / "jobs", start_new_session=True
        )

    def submit(self, account: str, gpus: int, seconds: float, *sbatch_args: str) -> str:
        """Submits a job that sleeps, and returns its id. A job without GPUs goes to the `cpu` partition."""
        without_gpus = ["--partition=cpu"] if self.layout.cpu_nodes else []
        place = [f"--gpus={gpus}"] if gpus else without_gpus
        limit = f"--time={int(seconds // 60) + 2}"
        options = ["--parsable", "--output=/dev/null", f"--account={account}", limit, *place, *sbatch_args]
        return self.run("sbatch", *options, f"--wrap=exec sleep {seconds:f}").strip().partition(";")[0]

    def refresh_priorities(self, job_ids: Sequence[str]) -> None:
        """Makes Slurm work out the priorities of waiting jobs now, not within the next minute.

        PriorityCalcPeriod cannot go below a minute, but any update of a job has that side effect.
        Fairshare factors still change once a minute.
        """
        if job_ids:
            self.run("scontrol", "update", f"JobId={','.join(job_ids)}", "MailType=NONE")

    def cancel_all(self, seconds: float = 60) -> None:
        """Cancels every job and waits for the queue to be empty."""

        def empty() -> bool:
            # Waiting jobs go first, or they would start on the GPUs that the others give up.
            for states in (["--state=PENDING"], []):
                with contextlib.suppress(ServiceError):  # a job may end by itself meanwhile
                    self.run("scancel", f"--user={user_name()}", *states)
            return not self.run("squeue", "--all", "--noheader", "--format=%i").strip()

        if not wait_until(empty, seconds, pause=0.3):
            raise ServiceError(f"jobs remain {seconds:g} seconds after scancel:\n{self.run('squeue')}")

    def reconfigure(self, extra_conf: Mapping[str, str]) -> None:
        """Puts the defaults with these overrides in force. If Slurm refuses them, the old file stays.

        The daemons restart, because many settings need that. Jobs carry on; `scontrol update`s of
        partitions are lost.
        """
        conf = self._folder / "slurm.conf"
        before = conf.read_text()
        write_slurm_conf(self.layout, extra_conf)
        try:
            self._restart()
        except ServiceError:
            conf.write_text(before)
            self._restart()
            raise

    def stop(self, service: str) -> None:
        """Stops one of `services`, in which a slurmd goes by the name of its node."""
        self._daemon(service).stop()

    def start(self, service: str) -> None:
        """Starts a stopped daemon and waits until it answers."""
        self._launch(service)
        self._daemon(service).wait_ready(lambda: self._ready(service))

    def down(self) -> None:
        """Cancels the jobs and stops the daemons. The logs stay. Safe to repeat."""
        with locked(self.directory / MARKER):
            if {"munged", "slurmctld"} <= self.processes.keys():
                with contextlib.suppress(ServiceError):  # what is left is stopped by force
                    self.cancel_all(seconds=10)
            _dismantle(self._folder)

    def _start_accounting(self) -> None:
        for service in ("munged", "mariadb", "slurmdbd"):
            self.start(service)
        for words in account_commands():
            self.run("sacctmgr", "-i", "add", *words)

    def _restart(self) -> None:
        running = self.processes
        stop_all([running[name] for name in ("slurmctld", *self._nodes) if name in running])
        self.start("slurmctld")
        for service in (*self._rest, *self._nodes):
            self._launch(service)
        for service in (*self._rest, *self._nodes):
            self.start(service)

    def _daemon(self, service: str) -> Daemon:
        if service not in self.services:
            raise InputError(f"no service {service!r}; choose from {', '.join(self.services)}")
        return Daemon(self._folder, service)

    def _launch(self, service: str) -> None:
        daemon = self._daemon(service)
        if daemon.process is not None:
            return
        if service == "slurmrestd":
            start_rest(daemon, self.layout)
        else:
            program, *options = self.command(service)
            daemon.start([self.layout.home / "sbin" / program, *options], self.layout.daemon_env)

    def command(self, service: str) -> list[str]:
        """The program and the arguments that run a daemon in the foreground."""
        home, scratch = self.layout.home, self.layout.scratch
        if service == "munged":
            # --force: munged wants its socket open to every user, and ours is private on purpose.
            files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
            return ["munged", "--foreground", "--force", f"--socket={scratch}/munge.socket", *files]
        if service == "mariadb":
            return ["mariadbd", f"--defaults-file={home}/mariadb.cnf", f"--init-file={home}/mariadb.sql"]
        if service in self._nodes:
            return ["slurmd", "-D", "-N", service, "-d", f"{home}/sbin/slurmstepd"]
        return [service, "-D"]

    def _ready(self, service: str) -> bool:
        scratch = Path(self.layout.scratch)
        if service in ("munged", "mariadb"):
            return (scratch / ("munge.socket" if service == "munged" else "mariadb.socket")).exists()
        if not listening(self.layout.ports[service]):
            return False
        if service == "slurmrestd":
            return True
        try:
            if service == "slurmdbd":
                return bool(self.run("sacctmgr", "--noheader", "show", "qos"))
            if service == "slurmctld":
                return "UP" in self.run("scontrol", "ping")
            node = self.run("scontrol", "show", "node", service)
        except ServiceError:
            return False
        return not any(sign in node for sign in ("State=UNKNOWN", "NOT_RESPONDING", "SlurmdStartTime=None"))


def _fresh_folder(directory: Path) -> Path:
    folder = directory / "cluster"
    if folder.is_dir():
        if _daemons(folder) and (folder / "layout.json").exists():
            raise AlreadyUp(f"a testbed is already up in {directory}; stop it with `fairsteer testbed down`")
        _dismantle(folder)
        shutil.rmtree(folder)
    folder.mkdir(mode=0o700)
    return folder


def _daemons(folder: Path) -> dict[str, Process]:
    found = {record.name: Daemon(folder, record.name).process for record in folder.glob("processes/*")}
    return {name: process for name, process in found.items() if process}


def _dismantle(folder: Path) -> None:
    stop_all([process for name, process in _daemons(folder).items() if name not in _CORE])
    for service in reversed(_CORE):
        Daemon(folder, service).stop()
    while leftovers := list(_job_processes(folder)):
        stop_all(leftovers, first=signal.SIGKILL)
    (folder / "layout.json").unlink(missing_ok=True)
    remove_scratch(folder / "rest")
    remove_scratch(folder)


def _job_processes(folder: Path) -> Iterator[Process]:
    """This cluster's jobs and their slurmstepds, which detach themselves from the slurmd that began them."""
    scratch = (folder / "scratch").resolve()
    mark = os.fsencode(f"SLURM_CONF={scratch}/home/slurm.conf")
    for process in all_processes():
        proc = Path(f"/proc/{process.pid}")
        with contextlib.suppress(OSError):
            if (proc / "comm").read_bytes().startswith(b"slurmstepd"):
                if (proc / "cwd").readlink() == folder:
                    yield process
            elif mark in (proc / "environ").read_bytes().split(b"\0"):
                yield process
