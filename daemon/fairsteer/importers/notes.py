"""What a reader noticed beside the records themselves."""

from dataclasses import dataclass, field

MAX_WARNINGS = 20


@dataclass
class Notes:
    """Filled in while the records are read, so look at it after the last one. It may serve several files."""

    rows: int = 0
    """Job rows read. Steps and headers are not among them."""
    steps_skipped: int = 0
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
