"""Notices a file that was cut short at a place where it is still valid."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.policy.timeline import Decision


class Loaded(NamedTuple):
    texts: dict[Path, bytes]
    domains: list[str]
    """In the order of the file."""


def loaded(files: Iterable[Path], decision: Decision | None) -> Loaded:
    texts = {}
    for path in files:
        with suppress(OSError):
            texts[path] = path.read_bytes().rstrip() if path.is_file() else b""
    return Loaded(texts, list(decision.versions[0][1].leaves()) if decision else [])


class CutCheck:
    """Somebody may mean to delete a file's end, so the same files are accepted at the second asking."""

    def __init__(self, first: Loaded) -> None:
        self._accepted = self._refused = first

    def check(self, new: Loaded) -> None:
        if new != self._refused and (doubt := _cut(self._accepted, new)):
            self._refused = new
            raise InputError(f"{doubt}, as if it were half saved; if that is meant, reload again")
        self._accepted = self._refused = new


def _cut(old: Loaded, new: Loaded) -> str:
    count = len(new.domains)
    if 0 < count < len(old.domains) and old.domains[:count] == new.domains:
        return f"the policy has lost its last domains ({listed(old.domains[count:])})"
    for path, text in new.texts.items():
        before = old.texts.get(path, b"")
        if before != text and before.startswith(text):
            return f"{path} has lost its end"
    return ""
