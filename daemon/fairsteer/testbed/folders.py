"""The cache, and the folders that a testbed may call its own."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.testbed.processes import ServiceError, wait_until

MARKER = ".fairsteer-testbed"


def cache_folder() -> Path:
    if chosen := os.environ.get("FAIRSTEER_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "fairsteer"


def is_claimed(directory: Path) -> bool:
    """A marker that another user made does not count: the folder names programs to run and to stop."""
    try:
        return (directory / MARKER).stat().st_uid == os.geteuid()
    except OSError:
        return False


def claim(directory: Path) -> None:
    """Marks a new or empty folder as a testbed's. Any other folder is someone's, and is refused."""
    if is_claimed(directory):
        return
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if any(entry.name != MARKER for entry in directory.iterdir()):
            raise InputError(
                f"{directory} holds files that are not your testbed's; name a new or empty folder"
            )
        (directory / MARKER).touch()
    except OSError as error:
        raise InputError(f"cannot use {directory}: {error.strerror}; name a new or empty folder") from None


@contextlib.contextmanager
def locked(path: Path, seconds: float = 900) -> Iterator[None]:
    with path.open("a") as file:

        def acquire() -> bool:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            return False

        if not wait_until(acquire, seconds):
            raise ServiceError(f"another command has held {path} for {seconds:g} seconds")
        yield


def make_scratch(folder: Path) -> Path:
    """A private folder with a short, plain path, which `folder/scratch` links to.

    A Unix socket's path holds 107 bytes, and Slurm's files give a meaning to spaces, # and %.
    """
    parent = tempfile.gettempdir()
    plain = len(parent) <= 40 and parent.isascii() and all(c.isalnum() or c in "/._-" for c in parent)
    scratch = Path(tempfile.mkdtemp(prefix="fairsteer-", dir=parent if plain else "/tmp"))
    (scratch / "home").symlink_to(folder)
    (folder / "scratch").symlink_to(scratch)
    return scratch


def remove_scratch(folder: Path) -> None:
    """Removes the scratch folder, provided that it links back to `folder`."""
    link = folder / "scratch"
    if (link / "home").resolve() == folder.resolve():
        shutil.rmtree(link.resolve())
    link.unlink(missing_ok=True)


def write_private(path: Path, content: str | bytes) -> None:
    """Replaces a file in one step, readable by its owner alone."""
    handle, draft = tempfile.mkstemp(dir=path.parent)
    with os.fdopen(handle, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    os.replace(draft, path)
