"""Data goes to standard output or a file. Warnings and progress go to standard error."""

import json
import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.model.text import printable


def as_json(data: object) -> str:
    return json.dumps(data, indent=2, allow_nan=False)


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {printable(warning)}")


def check_output(path: Path | None, inputs: Iterable[Path | None]) -> None:
    for given in filter(None, inputs):
        with suppress(OSError):
            if path and path.is_file() and path.samefile(given):
                raise InputError(f"--output {path} is also an input, and would be lost; name another file")


def deliver(text: str, path: Path | None = None) -> None:
    """A file is replaced whole or not at all."""
    if path is None or str(path) == "-":
        print(text)
        return
    text = text.removesuffix("\n") + "\n"
    try:
        if path.exists() and not path.is_file():
            path.write_text(text, encoding="utf-8")
        else:
            _replace(Path(os.path.realpath(path)), text)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); name a file in a folder of yours"
        ) from None


def _replace(target: Path, text: str) -> None:
    draft = target.with_name(f".fairsteer-{os.getpid()}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        draft.write_text(text, encoding="utf-8")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
