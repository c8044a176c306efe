"""Unpacks Debian or Ubuntu packages into the cache. Needs no root and installs nothing."""

import os
import platform
import shutil
import sys
from collections.abc import Sequence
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


def unpacked(name: str, packages: Sequence[str]) -> Path:
    """The root of a tree that holds `packages` and whatever they need that this machine lacks."""
    advice = f"install it (on Debian: {' '.join(packages)}) and put its programs on PATH"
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
                _fetch(name, packages, root)
    except (OSError, ServiceError) as error:
        raise Unavailable(f"{name} was not found and could not be fetched; {advice}.\n{error}") from None
    return root


def _fetch(name: str, packages: Sequence[str], root: Path) -> None:
    work = root.with_name(f"{name}.partial")
    shutil.rmtree(work, ignore_errors=True)
    try:
        for folder in ("lists/partial", "cache/archives/partial", "debs"):
            (work / folder).mkdir(parents=True)
        (work / "apt.conf").write_text("".join(f"#clear {hook};\n" for hook in _HOOKS))
        _apt(work, "update")
        _apt(work, "download", *_needed(work, name, packages))
        for archive in sorted((work / "debs").glob("*.deb")):
            call(["dpkg", "-x", archive, work / "root"], os.environ, timeout=300)
        (work / "root").rename(root)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _needed(work: Path, name: str, packages: Sequence[str]) -> list[str]:
    """What an install would add, and the service's own packages even where some are installed."""

    def plan(*options: str) -> set[str]:
        lines = _apt(work, *options, "--simulate", "--no-install-recommends", "install", *packages)
        return {line.split()[1] for line in lines.splitlines() if line.startswith("Inst ")}

    (work / "nothing-installed").touch()
    everything = plan("-o", f"Dir::State::status={work / 'nothing-installed'}")
    wanted = plan() | set(packages) | {package for package in everything if package.startswith(name)}
    return sorted(package for package in wanted if not package.startswith(_NEVER))


def _apt(work: Path, *words: str) -> str:
    settings = {
        "Dir::State::Lists": work / "lists",
        "Dir::Cache": work / "cache",
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "Dir::Log": work,
        "Debug::NoLocking": "true",
        "Acquire::Languages": "none",
        "Acquire::Retries": "2",
    }
    options = [f"-o{key}={value}" for key, value in settings.items()]
    argv = ["apt-get", "-q", "-c", str(work / "apt.conf"), *options, *words]
    return call(argv, {**os.environ, "LC_ALL": "C"}, timeout=400, cwd=work / "debs")
