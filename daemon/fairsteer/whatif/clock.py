"""How a trace writes its times, so that a schedule can write them the same way."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.importers.notes import Notes
from fairsteer.importers.stamps import Stamps
from fairsteer.importers.walk import texts_in

_STAMP = re.compile(
    r"(?<![\w.])(?:\d{4}-\d\d-\d\d(?P<joint>[T ])\d\d:\d\d(?::\d\d)?|\d{9,10})(?P<fraction>\.\d{1,9})?"
    r"(?P<offset>Z| ?UTC| ?[+-]\d\d(?::?\d\d)?)?(?![\w:])"
)


@dataclass(frozen=True)
class Clock:
    zone: tzinfo | None = UTC
    """None for seconds since the epoch."""
    joint: str = "T"
    ending: str = "Z"
    """What follows the seconds."""

    def show(self, moment: int) -> str:
        if self.zone is None:
            return f"{moment}{self.ending}"
        return datetime.fromtimestamp(moment, self.zone).isoformat(self.joint)[:19] + self.ending


def clock_of(paths: Sequence[Path], submits: set[int], zone: ZoneInfo, local: bool) -> Clock:
    """The style of the first submit time that is found. `local` says that some time had no offset.

    A pipe cannot be read again, so it gets ISO 8601, as do other spellings of a date.
    """
    for path in paths:
        if str(path) != "-" and (path.is_file() or path.is_dir()):
            with closing(texts_in(path)) as members:  # type: ignore[type-var]
                for member in members:
                    with suppress(InputError), member.open() as text:
                        if clock := clock_in(text.head, submits, zone):
                            return clock
    return Clock(zone, ending="") if local else Clock()


def clock_in(text: str, submits: set[int], zone: ZoneInfo) -> Clock | None:
    stamps, found = Stamps(zone, Notes()), []
    for match in _STAMP.finditer(text):
        with suppress(InputError):
            if stamps.read(match[0], "") in submits:
                found.append(match)
    if not found:
        return None
    # A title or a job's id may look like a time, but there is a true one on every row.
    is_iso = 2 * sum(bool(match["joint"]) for match in found) >= len(found)
    found = [match for match in found if bool(match["joint"]) == is_iso]
    joint, offset = found[0]["joint"], found[0]["offset"] or ""
    fraction = max((match["fraction"] or "" for match in found), key=lambda f: (float(f or 0), len(f)))
    if float(fraction or 0):  # A replay drops fractions. Nines keep every start from preceding its submit.
        fraction = "." + "9" * max(len(match["fraction"] or "") - 1 for match in found)
    if not is_iso:
        return Clock(None, ending=fraction)
    fixed = datetime.fromisoformat("2000-01-01T00:00" + offset.strip().replace("UTC", "Z")).tzinfo
    return Clock(fixed or zone, joint, fraction + offset)
