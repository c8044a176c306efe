"""Fills a new cluster's folder: links to the programs, keys, configuration and an empty database."""

import os
import re
import secrets
import socket
from collections.abc import Mapping
from pathlib import Path

from fairsteer.testbed import programs
from fairsteer.testbed.folders import make_scratch, write_private
from fairsteer.testbed.layout import Layout, node_names, override, render, user_name
from fairsteer.testbed.packages import Unavailable
from fairsteer.testbed.processes import LOOPBACK, call, free_ports
from fairsteer.testbed.rest import prepare_rest

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def prepare(
    folder: Path, nodes: int, gpus_per_node: int, cpu_nodes: int, suite: str | None, rest: bool
) -> Layout:
    _check_network()
    slurm, mariadb = programs.slurm(suite), programs.mariadb()
    scratch = make_scratch(folder)
    binding = _loopback_env(scratch)
    link_programs(folder, {**slurm.paths, **mariadb.paths})
    client_env = {
        "PATH": f"{folder / 'bin'}:{_SYSTEM_PATH}",
        "SLURM_CONF": str(folder / "slurm.conf"),
        **programs.library_path(slurm),
    }
    daemons = ["slurmctld", "slurmdbd", *["slurmrestd"] * rest, *node_names(nodes, cpu_nodes)]
    layout = Layout(
        scratch=str(scratch),
        nodes=nodes,
        gpus_per_node=gpus_per_node,
        cpu_nodes=cpu_nodes,
        ports=dict(zip(daemons, free_ports(len(daemons)), strict=True)),
        client_env=client_env,
        daemon_env={
            **client_env,
            **programs.library_path(slurm, mariadb),
            **(binding or {}),
            "SLURM_CONF": str(scratch / "home" / "slurm.conf"),
            "MYSQL_UNIX_PORT": str(scratch / "mariadb.socket"),
        },
        plugin_dir=_link_plugins(slurm, scratch),
        loopback_only=binding is not None,
    )
    _write_files(folder, layout)
    disable_cgroups(folder, layout)
    create_database(layout, mariadb)
    if rest and slurm.root:
        write_private(folder / "jwt.key", secrets.token_bytes(32))
        prepare_rest(folder, layout, slurm.root)
    return layout


def write_slurm_conf(layout: Layout, extra_conf: Mapping[str, str]) -> None:
    write_private(layout.home / "slurm.conf", override(render("slurm.conf", layout), extra_conf))


def _check_network() -> None:
    """Slurm looks addresses up in a way that fails on a machine whose only address is 127.0.0.1."""
    try:
        socket.getaddrinfo(LOOPBACK, None, socket.AF_INET, flags=socket.AI_ADDRCONFIG)
    except OSError:
        raise Unavailable(
            "Slurm needs this machine to have an IPv4 address besides 127.0.0.1; "
            "join a network, or run `ip address add 127.0.0.2/8 dev lo` as root"
        ) from None


def _loopback_env(scratch: Path) -> dict[str, str] | None:
    """What Slurm's daemons need in order to listen on loopback alone; None if they cannot.

    They bind either every address or that of the host name, so that name has to mean 127.0.0.1.
    """
    if _hostname_is_loopback():
        return {}
    library = scratch / "libnss_wrapper.so"
    try:
        library.symlink_to(programs.hostname_library())
    except Unavailable:
        return None
    return {"LD_PRELOAD": str(library), "NSS_WRAPPER_HOSTNAME": "localhost"}


def _hostname_is_loopback() -> bool:
    try:
        return set(socket.gethostbyname_ex(socket.gethostname())[2]) == {LOOPBACK}
    except OSError:
        return False


def link_programs(folder: Path, paths: Mapping[str, Path]) -> None:
    """Debian's daemons end in -wlm, and work only when called without that."""
    for name, path in paths.items():
        link = folder / ("bin" if name in programs.SLURM_CLIENTS else "sbin") / name
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(path)


def _link_plugins(slurm: programs.Programs, scratch: Path) -> str | None:
    for folder in slurm.libraries:
        if folder.name == "slurm-wlm":
            (scratch / "plugins").symlink_to(folder)
            return str(scratch / "plugins")
    return None


def _write_files(folder: Path, layout: Layout) -> None:
    make_folders(folder, layout)
    write_private(folder / "munge.key", secrets.token_bytes(128))
    password = secrets.token_hex(16)
    for name in ("slurm.conf", "slurmdbd.conf", "gres.conf", "mariadb.cnf", "mariadb.sql"):
        write_private(folder / name, render(name, layout, password=password))


def make_folders(folder: Path, layout: Layout) -> None:
    """Those that the templates name, and the make-believe GPUs."""
    for name in ("state", "dev", "jobs", "tmp"):
        (folder / name).mkdir(exist_ok=True)
    for node in node_names(layout.nodes, layout.cpu_nodes):
        (Path(layout.scratch) / node).mkdir()
    for index in range(layout.gpus_per_node):
        (folder / "dev" / f"gpu{index}").symlink_to(os.devnull)


def disable_cgroups(folder: Path, layout: Layout) -> None:
    """Newer releases set up cgroups even when nothing uses them. Older ones do not know this value."""
    version = call([folder / "sbin" / "slurmd", "-V"], layout.daemon_env)
    year = re.search(r"(\d+)\.\d+", version)
    if year and int(year[1]) >= 24:
        write_private(folder / "cgroup.conf", "CgroupPlugin=disabled\n")


def create_database(layout: Layout, mariadb: programs.Programs) -> None:
    # The script that makes the database splits paths at spaces.
    base = Path(layout.scratch) / "mariadb"
    base.symlink_to(mariadb.paths["mariadb-install-db"].parents[1])
    argv = [
        base / "bin" / "mariadb-install-db",
        f"--defaults-file={layout.home / 'mariadb.cnf'}",
        f"--basedir={base}",
        f"--auth-root-socket-user={user_name()}",
        "--skip-test-db",
        "--force",
    ]
    call([str(word) for word in argv], layout.daemon_env, timeout=180, cwd=layout.scratch)
