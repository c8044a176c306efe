"""Data goes to standard output or a file. Warnings and progress go to standard error."""

import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.files import save
from fairsteer.model.text import printable


def as_json(data: object) -> str:
    return json.dumps(data, indent=2, allow_nan=False)


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {printable(warning)}")


def check_output(path: Path | None, inputs: Iterable[Path | None], flag: str = "--output") -> None:
    """Before the work, which may be a long training."""
    with suppress(OSError):
        if path and not path.parent.is_dir():
            raise InputError(
                f"{flag} {path} cannot be written, as {path.parent} is no folder; make it, or name another"
            )
    for given in filter(None, inputs):
        with suppress(OSError):
            if path and path.is_file() and path.samefile(given):
                raise InputError(f"{flag} {path} is also an input, and would be lost; name another file")


def deliver(content: str | bytes, path: Path | None = None) -> None:
    """A file is replaced whole or not at all."""
    if path and str(path) != "-":
        save(content if isinstance(content, bytes) else (content.removesuffix("\n") + "\n").encode(), path)
    elif isinstance(content, bytes):
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
    else:
        print(content)


def make_dir(directory: Path) -> None:
    """The folder that `--dir` names."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--dir {directory}: cannot be made ({error.strerror}); name another") from None
