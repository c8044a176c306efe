"""Writes a file whole or not at all."""

import os
import secrets
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from fairsteer.errors import InputError


def save(content: bytes, path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); name a file in a folder of yours"
        ) from None


def save_durably(content: bytes, path: Path) -> None:
    """It is there after a power cut. Makes the folder, and raises `OSError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _replace(path, content, durable=True)
    flush(path.parent)


def save_first(content: bytes, path: Path) -> bytes:
    """Returns what is there afterwards. Of any that try at once, on any hosts, one wins. Raises `OSError`."""
    draft = path.with_name(f".fairsteer-{secrets.token_hex(8)}")
    try:
        draft.write_bytes(content)
        flush(draft)
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    flush(path.parent)
    return path.read_bytes()


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_access(old: Path, new: Path) -> None:
    """As far as this user may. The extended attributes hold access lists and SELinux labels."""
    with suppress(OSError):
        status = old.stat()
        os.chown(new, status.st_uid, status.st_gid)
    shutil.copystat(old, new)


def _replace(target: Path, content: bytes, *, durable: bool = False) -> None:
    draft = target.with_name(f".fairsteer-{os.getpid()}-{threading.get_native_id()}")
    try:
        draft.touch()
        if target.exists():
            _copy_access(target, draft)
        draft.write_bytes(content)
        if durable:
            flush(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
