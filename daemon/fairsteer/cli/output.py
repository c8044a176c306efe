"""Data goes to standard output or a file. Warnings and progress go to standard error."""

import json
import os
import sys
from collections.abc import Iterable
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


def deliver(text: str, path: Path | None = None) -> None:
    """A file is replaced whole or not at all."""
    if path is None or str(path) == "-":
        print(text)
        return
    target = path.resolve()
    direct = path.exists() and not path.is_file()
    draft = path if direct else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_text(text.removesuffix("\n") + "\n", encoding="utf-8")
        if not direct:
            draft.replace(target)
    except OSError as error:
        if not direct and draft.exists():
            draft.unlink()
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); name a file in a folder of yours"
        ) from None
