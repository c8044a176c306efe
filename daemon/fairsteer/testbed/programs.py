"""Finds the programs of each service: the machine's own if a whole set is there, else unpacked ones."""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairsteer.testbed.packages import Unavailable, library_folders, unpacked
from fairsteer.testbed.suites import suite_tree

SLURM_CLIENTS = (
    *("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sdiag"),
    *("sinfo", "sprio", "squeue", "sreport", "srun", "sshare"),
)
_USUAL = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/usr/libexec")


@dataclass(frozen=True)
class Programs:
    paths: Mapping[str, Path]
    root: Path | None = None  # of the unpacked tree; None for the machine's own programs
    self_contained: bool = False  # they find their libraries, which would break any other program

    @property
    def libraries(self) -> list[Path]:
        return [] if self.root is None else library_folders(self.root)


def library_path(*sets: Programs) -> dict[str, str]:
    """The variable that lets these programs find their libraries, if they need one."""
    folders = [
        str(folder) for programs in sets if not programs.self_contained for folder in programs.libraries
    ]
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)} if folders else {}


def slurm(suite: str | None = None) -> Programs:
    names = ("munged", "slurmctld", "slurmd", "slurmdbd", "slurmstepd", *SLURM_CLIENTS)
    if suite is not None:
        return replace(_in_tree(suite_tree(suite), names), self_contained=True)
    return _obtain("slurm", names, ("slurmctld", "slurmd", "slurmdbd", "slurm-client", "munge"))


def mariadb() -> Programs:
    names = ("mariadbd", "mariadb-install-db", "my_print_defaults")
    return _obtain("mariadb", names, ("mariadb-server", "mariadb-server-core", "mariadb-client-core"))


def postgresql() -> Programs:
    versioned = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin")
    return _obtain("postgresql", ("initdb", "postgres"), ("postgresql",), versioned)


def hostname_library() -> Path:
    """nss_wrapper, which lets a process see a host name of our choice."""
    return _library("libnss-wrapper", "libnss_wrapper.so")


def clock_library() -> Path:
    """libfaketime, which lets a process see a time of our choice."""
    return _library("libfaketime", "faketime/libfaketimeMT.so.1")


def _library(package: str, file: str) -> Path:
    patterns = (f"usr/lib/*/{file}", f"usr/lib64/{file}")
    found = _matches(Path("/"), patterns) or _matches(unpacked(package, [package]), patterns)
    if not found:
        raise Unavailable(f"the package {package} holds no {file}")
    return found[0]


def _obtain(
    service: str, names: Sequence[str], packages: Sequence[str], patterns: Sequence[str] = ()
) -> Programs:
    if sys.platform != "linux":
        raise Unavailable(f"the testbed runs {service} on Linux only")
    if os.environ.get("FAIRSTEER_UNPACK") != "1":
        own = _locate(names, [*_matches(Path("/"), patterns), *os.get_exec_path(), *_USUAL])
        if len(own) == len(names):
            return Programs(own)
    return _in_tree(unpacked(service, packages), names, patterns)


def _in_tree(root: Path, names: Sequence[str], patterns: Sequence[str] = ()) -> Programs:
    paths = _locate(names, _matches(root, [*patterns, "usr/sbin", "usr/bin"]))
    if missing := [name for name in names if name not in paths]:
        raise Unavailable(f"{root} lacks {', '.join(missing)}; delete that folder to fetch it again")
    return Programs(paths, root)


def _matches(root: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(root.glob(pattern), reverse=True)]


def _locate(names: Sequence[str], folders: Sequence[str | Path]) -> dict[str, Path]:
    path = os.pathsep.join(map(str, folders))
    found = {name: shutil.which(name, path=path) or shutil.which(f"{name}-wlm", path=path) for name in names}
    return {name: Path(program).resolve() for name, program in found.items() if program}
