"""Runs a testbed's slurmrestd: on loopback, and for holders of a token alone."""

import os
import shutil
from pathlib import Path

from fairsteer.testbed.folders import make_scratch
from fairsteer.testbed.layout import Layout, render
from fairsteer.testbed.packages import Unavailable
from fairsteer.testbed.processes import LOOPBACK, Daemon, as_nobody
from fairsteer.testbed.suites import loader

_PROGRAM = "usr/sbin/slurmrestd"
# What a slurmrestd says, before it aborts, if it was built to refuse disable_user_check.
_CHECK_IS_FIXED = b"disable_user_check should only be used for development"


def prepare_rest(folder: Path, layout: Layout, root: Path) -> None:
    """Gives slurmrestd a folder without secrets, since `nobody` can enter neither ours nor root's cache."""
    if os.geteuid() != 0 and _CHECK_IS_FIXED in (root / _PROGRAM).read_bytes():
        raise Unavailable(
            "this release's slurmrestd has to run as another user than the rest of Slurm; "
            "start the testbed as root, or choose the suite trixie"
        )
    (folder / "rest").mkdir()
    public = make_scratch(folder / "rest")
    tree = public / "programs"
    if os.geteuid() == 0:
        shutil.copytree(root, tree, symlinks=True, ignore=shutil.ignore_patterns("share", "gconv", "etc"))
    else:
        tree.symlink_to(root)
    plugins = next(tree.glob("usr/lib/*/slurm-wlm"))
    (public / "slurm.conf").write_text(render("slurmrestd.conf", layout, rest_plugins=str(plugins)))
    for path in (public, *(public.rglob("*") if os.geteuid() == 0 else ())):
        if not path.is_symlink():
            path.chmod(0o755)


def rest_environment(conf: Path, check_user: bool = True) -> dict[str, str]:
    security = ["disable_unshare_sysv", "disable_unshare_files", *["disable_user_check"] * (not check_user)]
    return {
        "SLURM_CONF": str(conf),
        "SLURM_JWT": "daemon",  # pass each caller's token on, and use no credential of its own
        "SLURMRESTD_SECURITY": ",".join(security),
    }


def start_rest(daemon: Daemon, layout: Layout) -> None:
    """slurmrestd will not run as root or SlurmUser. Root starts it as `nobody`.

    Anyone else is this cluster's SlurmUser and cannot change user, so they ask it to skip the check.
    """
    public = (daemon.folder / "rest" / "scratch").resolve()
    tree = public / "programs"
    unprivileged = os.geteuid() != 0
    env = rest_environment(public / "slurm.conf", check_user=not unprivileged)
    address = f"{LOOPBACK}:{layout.ports['slurmrestd']}"
    argv: list[str | Path] = [loader(tree), tree / _PROGRAM, "-a", "rest_auth/jwt", address]
    daemon.start(argv, env, cwd=public, **({} if unprivileged else as_nobody()))
