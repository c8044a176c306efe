"""Unpacks the Slurm of another Debian release, with that release's own C library, into the cache."""

import os
import platform
import re
from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.testbed.packages import Apt, Unavailable, cached, library_folders, unpacked
from fairsteer.testbed.processes import ServiceError, call

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# With Debian 13's libmariadb, slurmdbd stops with error 5027. Debian 12's serves every release.
_LIBMARIADB_SUITE = "bookworm"
_PACKAGES = (
    *("slurmctld", "slurmd", "slurmdbd", "slurmrestd", "slurm-client", "slurm-wlm-jwt-plugin", "munge"),
    f"libmariadb3/{_LIBMARIADB_SUITE}",
)
_WANTED = ("slurm", "munge", "lib", "zlib")  # the rest serves only the packages' install scripts
_UNUSED = ("libc-", "libsystemd-shared", "libpam-", "libtext-", "libdb5", "libhwloc-plugins", "libx11-data")


def check_suite(suite: str | None, rest: bool) -> None:
    if rest and suite is None:
        raise InputError("slurmrestd comes with the Slurm of a Debian release; name a suite, such as trixie")
    if suite is not None and not re.fullmatch(r"[a-z]{2,20}", suite):
        raise InputError(f"suite is {suite!r}; give the name of a Debian release, such as trixie or forky")


def suite_tree(suite: str) -> Path:
    """The root of a tree whose programs need nothing from this machine but its kernel."""
    advice = "check the suite's name, and that apt's sources name a Debian mirror that has it"
    return cached(f"slurm-{suite}", advice, lambda apt, root: _fill(apt, suite, root))


def loader(root: Path) -> Path:
    """The tree's own dynamic loader, which has to match its C library."""
    return next(path for folder in library_folders(root) for path in folder.glob("ld*.so.[0-9]"))


def _fill(apt: Apt, suite: str, root: Path) -> None:
    patchelf = unpacked("patchelf", ["patchelf"]) / "usr/bin/patchelf"
    sources, none = apt.work / "sources.list", apt.work / "none"
    options = f"[signed-by={_KEYRING}] {_mirror(apt)}"
    sources.write_text("".join(f"deb {options} {name} main\n" for name in {suite, _LIBMARIADB_SUITE}))
    none.mkdir()
    settings = {
        "SourceList": sources,
        "SourceParts": none,
        "Preferences": none / "-",
        "PreferencesParts": none,
    }
    apt = Apt(apt.work, (*(f"-oDir::Etc::{key}={path}" for key, path in settings.items()), *apt.bare))
    apt.run("update", "--error-on=any")
    needed = {name for name in apt.plan(_PACKAGES) if name.startswith(_WANTED)} - {"libmariadb3"}
    apt.unpack([*sorted(name for name in needed if not name.startswith(_UNUSED)), _PACKAGES[-1]])
    _bind(apt.tree, root, patchelf)


def _mirror(apt: Apt) -> str:
    """The source of this machine's own release. One that also has its updates is Debian's, not a vendor's."""
    release = platform.freedesktop_os_release()
    if release["ID"] != "debian":
        raise Unavailable(
            f"another release's Slurm can be fetched on Debian only, and this is {release['ID']}"
        )
    targets = apt.run("indextargets", "--no-release-info", "--format=$(RELEASE) $(COMPONENT) $(REPO_URI)")
    rows = [line.split() for line in targets.splitlines()]
    name = release.get("VERSION_CODENAME")
    for wanted in (f"{name}-updates", name, "stable", "oldstable", "testing", "unstable", "sid"):
        for row in rows:
            if row[:2] == [wanted, "main"]:
                return row[2]
    raise ServiceError(f"apt's sources name no mirror of {name}")


def _bind(tree: Path, root: Path, patchelf: Path) -> None:
    """Makes the programs in `tree` use its loader and libraries once it has moved to `root`.

    A variable would not do: it would reach the jobs, and break the machine's own programs in them.
    Plugins inherit a program's RPATH only if they have no search path of their own.
    """
    interpreter = root / loader(tree).relative_to(tree)
    search = ":".join(f"$ORIGIN/../../{folder.relative_to(tree)}" for folder in library_folders(tree))
    programs = _binaries(tree, "usr/*bin/*")
    # Two runs: patchelf 0.14 damages a program when it makes both changes at once.
    call([patchelf, "--force-rpath", "--set-rpath", search, *programs], os.environ)
    call([patchelf, "--set-interpreter", interpreter, *programs], os.environ)
    call([patchelf, "--remove-rpath", *_binaries(tree, "usr/lib/*/slurm-wlm/*.so")], os.environ)


def _binaries(tree: Path, pattern: str) -> list[Path]:
    files = (path for path in tree.glob(pattern) if path.is_file() and not path.is_symlink())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
