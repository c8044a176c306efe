"""How files are to be read, and what a reader noticed beside the records themselves."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.model.jobs import Job, Rejected

if TYPE_CHECKING:
    from fairsteer.importers.requests import Requests

MAX_WARNINGS = 20
MAX_REJECTED = 10_000
MAX_KEPT_TEXT = 10_000


@dataclass
class Notes:
    """Filled in while the records are read, so look at it after the last one. It may serve several files."""

    strict: bool = False
    """A bad row is an error, where it would otherwise be set aside."""
    rows: int = 0
    """Job rows that gave a record. Skipped and rejected rows, and headers, are not among them."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Sound rows that are no allocation, by what they are, such as `job step`."""
    rejected: list[Rejected] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)
    """What each file was recognised as."""
    local_stamps: bool = False
    """Some time had no offset, so the zone mattered."""
    warnings: list[str] = field(default_factory=list)
    _topics: set[tuple[str, str]] = field(default_factory=set, repr=False, compare=False)

    def warn(self, source: str, message: str, line: int | None = None) -> None:
        """Keeps each message once for a file, with the first line that it applies to."""
        if (source, message) in self._topics or len(self.warnings) > MAX_WARNINGS:
            return
        self._topics.add((source, message))
        if len(self.warnings) == MAX_WARNINGS:
            self.warnings.append("Further warnings are not shown.")
        else:
            self.warnings.append(f"{source}: {message}" + (f" First seen on line {line}." if line else ""))

    def reject(self, source: str, line: int, text: str, problem: str) -> None:
        """Sets a bad row aside. `problem` names the column and the value, and says what to do."""
        row = Rejected(source, line, text.rstrip("\r\n")[:MAX_KEPT_TEXT], problem)
        if self.strict:
            raise InputError(str(row))
        if len(self.rejected) == MAX_REJECTED:
            raise InputError(f"over {MAX_REJECTED:,} rows cannot be read. The first is {self.rejected[0]}")
        self.rejected.append(row)


@dataclass(frozen=True)
class Reading:
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    """For times without an offset."""
    notes: Notes = field(default_factory=Notes)
    columns: str | None = None
    """The columns of a file without a header, as they were given to sacct's `--format`."""
    delimiter: str | None = None
    """What stands between cells, where the content does not show it."""
    still_open: Callable[[], Iterable[Job]] = tuple
    """The jobs that earlier imports left waiting or running."""
    memory: dict[str, Any] = field(default_factory=dict)
    """What a format's reader carries from one file to the next."""
    requests: "Requests | None" = None
    """Collects the jobs' names and requests, which are otherwise not read."""
