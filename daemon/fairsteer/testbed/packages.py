"""Unpacks Debian or Ubuntu packages into the cache. Needs no root and installs nothing."""

import os
import platform
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairsteer.errors import FairsteerError
from fairsteer.testbed.folders import cache_folder, locked
from fairsteer.testbed.processes import ServiceError, call

# A second C library or Perl on the library path would break the machine's own programs; JIT is not used.
_NEVER = ("libc6", "libc-", "perl", "libperl", "libllvm", "libz3", "locales")
# The machine's hooks tidy the machine's own package cache, which is not ours to touch.
_HOOKS = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")


class Unavailable(FairsteerError):
    """The programs of a service are not on this machine and cannot be fetched."""


@dataclass(frozen=True)
class Apt:
    """apt-get with package lists and a cache of its own, in `work`."""

    work: Path
    options: Sequence[str] = ()

    @property
    def tree(self) -> Path:
        return self.work / "root"

    @property
    def bare(self) -> tuple[str, ...]:
        """The options that make apt believe that nothing is installed."""
        return (f"-oDir::State::status={self.work / 'nothing-installed'}",)

    def prepare(self) -> None:
        for folder in ("lists/partial", "cache/archives/partial", "debs"):
            (self.work / folder).mkdir(parents=True)
        (self.work / "apt.conf").write_text("".join(f"#clear {hook};\n" for hook in _HOOKS))
        (self.work / "nothing-installed").touch()

    def run(self, *words: str) -> str:
        settings = {
            "Dir::State::Lists": self.work / "lists",
            "Dir::Cache": self.work / "cache",
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Log": self.work,
            "Debug::NoLocking": "true",
            "Acquire::Languages": "none",
            "Acquire::Retries": "2",
        }
        options = [f"-o{key}={value}" for key, value in settings.items()]
        argv = ["apt-get", "-q", "-c", str(self.work / "apt.conf"), *options, *self.options, *words]
        return call(argv, {**os.environ, "LC_ALL": "C"}, timeout=400, cwd=self.work / "debs")

    def plan(self, packages: Sequence[str], *options: str) -> set[str]:
        """What installing these would add."""
        lines = self.run(*options, "--simulate", "--no-install-recommends", "install", *packages)
        return {line.split()[1] for line in lines.splitlines() if line.startswith("Inst ")}

    def unpack(self, packages: Sequence[str]) -> None:
        self.run("download", *packages)
        for archive in sorted((self.work / "debs").glob("*.deb")):
            call(["dpkg", "-x", archive, self.tree], os.environ, timeout=300)


def unpacked(name: str, packages: Sequence[str]) -> Path:
    """The root of a tree that holds `packages` and whatever they need that this machine lacks."""

    def fill(apt: Apt, _: Path) -> None:
        apt.run("update")
        own = {package for package in apt.plan(packages, *apt.bare) if package.startswith(name)}
        wanted = apt.plan(packages) | set(packages) | own  # the service's own, even where some are installed
        apt.unpack(sorted(package for package in wanted if not package.startswith(_NEVER)))

    return cached(name, f"install it (on Debian: {' '.join(packages)}) and put its programs on PATH", fill)


def cached(name: str, advice: str, fill: Callable[[Apt, Path], None]) -> Path:
    """A tree in the cache. The first time, `fill` makes it as `apt.tree`, and is told where it will go."""
    try:
        release = platform.freedesktop_os_release()
        system = "-".join([release["ID"], release.get("VERSION_ID", "rolling"), platform.machine()])
        root = cache_folder() / "packages" / system / name
        if root.is_dir():
            return root
        if not (shutil.which("apt-get") and shutil.which("dpkg")):
            raise Unavailable(f"{name} was not found, and there is no apt-get to fetch it with; {advice}")
        root.parent.mkdir(parents=True, exist_ok=True)
        with locked(root.with_name(f"{name}.lock")):
            if not root.is_dir():
                print(f"Unpacking {name} into {root}. This happens once.", file=sys.stderr)
                _fetch(root, fill)
    except (OSError, ServiceError) as error:
        raise Unavailable(f"{name} was not found and could not be fetched; {advice}.\n{error}") from None
    return root


def library_folders(root: Path) -> list[Path]:
    patterns = ("usr/lib/*-linux-*", "usr/lib/*-linux-*/slurm-wlm", "lib/*-linux-*")
    return [folder for pattern in patterns for folder in sorted(root.glob(pattern))]


def _fetch(root: Path, fill: Callable[[Apt, Path], None]) -> None:
    apt = Apt(root.with_name(f"{root.name}.partial"))
    shutil.rmtree(apt.work, ignore_errors=True)
    try:
        apt.prepare()
        fill(apt, root)
        apt.tree.rename(root)
    finally:
        shutil.rmtree(apt.work, ignore_errors=True)
