"""Slurm's containers. Each lays out the process testbed's folder in its own /tmp, and runs its part of it."""

import contextlib
import os
import socket
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fairsteer.testbed import prepare, programs
from fairsteer.testbed.folders import write_private
from fairsteer.testbed.layout import CLUSTER, Layout, account_commands, node_names, render, user_name
from fairsteer.testbed.load import StandingQueue
from fairsteer.testbed.processes import ServiceError
from fairsteer.testbed.rest import rest_environment
from fairsteer.testbed.slurm import Testbed
from fairsteer.testbed.stack import volumes
from fairsteer.testbed.stack.running import Child, check, say, started, wait_for, wait_for_port, watch

OPERATOR = "operator"
NODES = node_names(2, 0)
_SCRATCH = Path("/tmp")
_FOLDER = _SCRATCH / "cluster"
_ENV = {"PATH": f"{_FOLDER}/sbin:/usr/sbin:/usr/bin", "SLURM_CONF": str(_FOLDER / "slurm.conf")}
LAYOUT = Layout(
    scratch=str(_SCRATCH),
    nodes=len(NODES),
    gpus_per_node=8,
    cpu_nodes=0,
    ports={"slurmctld": 6817, "slurmdbd": 6819, "slurmrestd": 6820} | dict.fromkeys(NODES, 6818),
    client_env=_ENV,
    daemon_env=_ENV,
    plugin_dir=None,
    loopback_only=False,
    networked=True,
)
_BED = Testbed(_SCRATCH, LAYOUT)


def mariadb() -> None:
    _lay_out()
    password = volumes.own("accounting/password").read_text()
    _write("mariadb.cnf")
    _write("mariadb.sql", password=password)
    (_FOLDER / "database").symlink_to(volumes.DATA / "database")
    volumes.database(lambda: prepare.create_database(LAYOUT, programs.mariadb()))
    with _daemon("mariadb") as server:
        watch(server)


def slurmdbd() -> None:
    _lay_out()
    (_FOLDER / "jwt.key").symlink_to(volumes.own("jwt/key"))
    volumes.own("munge/key")
    _write("slurmdbd.conf", password=volumes.given("accounting/password").read_text())
    wait_for_port("mariadb", 3306)
    with _munged() as munged, _daemon("slurmdbd", LD_LIBRARY_PATH="/opt/libmariadb") as server:
        watch(munged, server)


def slurmctld() -> None:
    _lay_out()
    (_FOLDER / "state").rmdir()
    (_FOLDER / "state").symlink_to(volumes.DATA)
    (_FOLDER / "jwt.key").symlink_to(volumes.given("jwt/key"))
    for node in NODES:  # slurmctld gives up for good on a node whose name it cannot look up
        wait_for(node, partial(socket.gethostbyname, node))
    with _munged() as munged:
        wait_for("slurmdbd", lambda: _BED.run("sacctmgr", "--noheader", "show", "qos"))
        _add_accounts()
        with _daemon("slurmctld") as server:
            wait_for("slurmctld", _publish)
            try:
                watch(munged, server, hourly=_publish)
            except KeyboardInterrupt:
                # The nodes go too, and accounting would have their jobs running until the next `up`.
                with contextlib.suppress(ServiceError):
                    _BED.cancel_all(seconds=3)


def slurmd() -> None:
    _lay_out()
    node = socket.gethostname()
    with _munged() as munged:
        wait_for("slurmctld", partial(_announce, node))
        with _daemon(node) as server:
            watch(munged, server)


def slurmrestd() -> None:
    """It holds no secret, and runs as a user who could read none."""
    conf = _SCRATCH / "slurm.conf"
    plugins = next(Path("/usr/lib").glob("*/slurm-wlm"))
    conf.write_text(render("slurmrestd.conf", LAYOUT, rest_plugins=str(plugins), user="testbed"))
    wait_for_port("slurmctld", LAYOUT.ports["slurmctld"])
    argv = ["/usr/sbin/slurmrestd", "-a", "rest_auth/jwt", f"0.0.0.0:{LAYOUT.ports['slurmrestd']}"]
    with started(argv, rest_environment(conf)) as server:
        watch(server)


def load() -> None:
    _lay_out()
    with _munged() as munged:
        wait_for("the nodes", _nodes_are_up)
        _BED.run("scancel", "--state=PENDING", f"--user={user_name()}")  # those of a load that was killed
        with StandingQueue(_BED, _BED.accounts, depth=_BED.gpus // 2, seconds=(10, 20)) as queue:
            say(f"Keeping {queue.depth} jobs waiting in each of {', '.join(_BED.accounts)}")
            while queue.wait(1):
                check(munged)


def _lay_out() -> None:
    _FOLDER.mkdir(mode=0o700)
    LAYOUT.home.symlink_to(_FOLDER)
    prepare.link_programs(_FOLDER, {**programs.slurm().paths, **programs.mariadb().paths})
    prepare.make_folders(_FOLDER, LAYOUT)
    _write("slurm.conf")
    _write("gres.conf")
    prepare.disable_cgroups(_FOLDER, LAYOUT)
    os.chdir(_FOLDER)


def _write(name: str, **more: str) -> None:
    write_private(_FOLDER / name, render(name, LAYOUT, **more))


def _daemon(service: str, **env: str) -> contextlib.AbstractContextManager[Child]:
    program, *options = _BED.command(service)
    return started([_FOLDER / "sbin" / program, *options], _ENV | env)


@contextlib.contextmanager
def _munged() -> Iterator[Child]:
    write_private(_FOLDER / "munge.key", volumes.given("munge/key").read_bytes())
    with _daemon("munged") as munged:
        wait_for("munged", (_SCRATCH / "munge.socket").exists)
        yield munged


def _add_accounts() -> None:
    """Only until it has once been done, so that what a user has changed since then stays."""
    if _BED.run("sacctmgr", "--noheader", "show", "user", OPERATOR).strip():
        return
    for words in account_commands():
        try:
            _BED.run("sacctmgr", "-i", "add", *words)
        except ServiceError as error:
            if "already exist" not in str(error).lower() and "nothing" not in str(error).lower():
                raise
    _BED.run("sacctmgr", "-i", "add", "user", OPERATOR, "account=root", "adminlevel=Operator")
    say(f"Added the cluster {CLUSTER} and its accounts")


def _publish() -> bool:
    """Renews what the daemon needs besides slurmrestd, as a timer does at a site."""
    write_private(volumes.SECRETS / "rest" / "slurm-config.txt", _BED.run("scontrol", "show", "config"))
    write_private(volumes.SECRETS / "rest" / "token", _BED.token(OPERATOR))
    return True


def _announce(node: str) -> bool:
    """A container comes back without its jobs, and perhaps at another address. slurmctld sees neither."""
    _BED.run("scontrol", "update", f"NodeName={node}", f"NodeAddr={socket.gethostbyname(node)}")
    _BED.run("scancel", "--quiet", f"--nodelist={node}", "--state=RUNNING")
    return True


def _nodes_are_up() -> bool:
    up = _BED.run("sinfo", "--noheader", "--Node", "--responding", "--states=idle,mixed,alloc", "--format=%N")
    return sorted(up.split()) == NODES
