"""Opens a store as it is, for the commands that look after it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

from fairsteer.store.database import Database, parse_url


class AsFound(Database):
    """Every other way of opening a store upgrades it, which must wait until it has been backed up."""

    def _migrate(self, create: bool) -> None:
        self.format(create=create)

    @classmethod
    @contextmanager
    def to_fill(cls, text: str) -> Iterator[Self]:
        """A file that is made for it goes again if no store comes of it."""
        url = parse_url(text)
        file = Path(url.database or "") if url.drivername == "sqlite" else None
        new = file if file and not file.exists() else None
        with closing(cls.open(text, create=True)) as database:
            try:
                yield database
            except BaseException:
                if new and database.format(create=True) is None:
                    database.close()
                    new.unlink(missing_ok=True)
                raise
