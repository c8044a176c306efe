"""A copy, on this host, of what fairsteer has set, and receipts for what was restored without the store.

Nothing here takes a lock, since a stalled process would keep it. A copy's name has the store's revision, so
one that is saved late cannot replace a newer one, and each receipt is a file of its own.
"""

import glob
import os
import socket
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from fairsteer.errors import FairsteerError
from fairsteer.files import save_durably
from fairsteer.model.actions import Action
from fairsteer.model.knobs import Knob
from fairsteer.model.plan import SEEN, Entry, Holding, presumed
from fairsteer.store.backup import RESTORE
from fairsteer.store.store import Store

_T = TypeVar("_T")


class MirrorError(FairsteerError):
    """`state_dir` cannot be used."""


@dataclass(frozen=True)
class Copy:
    revision: int
    last_entry: int
    """The number of the journal's newest entry."""
    paused: str | None
    holdings: list[Holding]
    pending: list[Entry]
    """Writes that may have landed, or may still."""


@dataclass(frozen=True)
class Receipt:
    """Fail-safe writes that the journal does not have yet."""

    last_entry: int
    """Of the copy that they were made from."""
    reason: str
    entries: list[Entry]
    caps_only: bool


_COPY, _RECEIPT = TypeAdapter(Copy), TypeAdapter(Receipt)


def copy_of(store: Store, now: int) -> Copy:
    with store.database.pinned():
        lease, journal = store.leases.read(), store.journal
        held, pending = sorted(journal.holdings().values()), journal.pending(now)
        paused = store.jobs.marks().paused
        return Copy(lease.revision if lease else 0, _last_entry(store), paused, held, pending)


def _last_entry(store: Store) -> int:
    return max((entry.id for entry in store.journal.entries(1)), default=0)


def _never_steered(store: Store) -> bool:
    told = (store.journal.entries(1, action=action) for action in (Action.STEER, Action.RECOVER))
    return not any(told) and store.jobs.marks().journal_from is None


class Mirror:
    def __init__(self, folder: Path, cluster: str, store: str) -> None:
        """`store` tells apart the files of two stores that share the folder."""
        self.folder, self._cluster, self._stem = folder, cluster, f"{cluster}.{store}"
        self.place = f"{socket.gethostname()}:{folder.absolute()}"
        self._unsaved: dict[Path, Receipt] = {}

    def path(self, ending: str) -> Path:
        return self.folder / f"{self._stem}.{ending}"

    def or_only_other(self) -> "Mirror":
        """For when the store's address is not the one that the daemon used."""
        found = self.folder.glob(f"{glob.escape(self._cluster)}.{'?' * 8}.held-*.json")
        stores = {path.name.split(".")[-3] for path in found}
        if self._files("held") or len(stores) != 1:
            return self
        return Mirror(self.folder, self._cluster, stores.pop())

    def copy(self) -> Copy | None:
        """A file is removed only once its successor is there, so one that has gone means: look again."""
        while files := self._files("held"):
            with suppress(FileNotFoundError):
                return _load(files[-1], _COPY)
            if files == self._files("held"):
                break
        return None

    def revision(self) -> int:
        numbers = (path.stem.rpartition("-")[2] for path in self._files("held"))
        return max((int(number) for number in numbers if number.isdecimal()), default=0)

    def ahead_of(self, store: Store) -> Copy | None:
        """The copy, if it is newer than the store, which must then have been restored or made anew."""
        revision, lease = self.revision(), store.leases.read()
        with suppress(MirrorError):
            if (copy := self.copy()) is None or (copy.holdings and _never_steered(store)):
                return copy  # `plan` and the like may have carried a new store's revision past the copy's.
            if revision > (lease.revision if lease else 0):
                # What was journalled after a restore has taken the numbers of the entries that were lost.
                backed_up = [entry.id - 1 for entry in store.journal.entries(1, action=RESTORE)]
                return copy if copy.last_entry > min([*backed_up, _last_entry(store)]) else None
        return None

    def restored(self, copy: Copy) -> set[Knob]:
        """The knobs that this host has been seen to restore since the copy was made."""
        receipts = (receipt for receipt in self.receipts().values() if receipt.last_entry >= copy.last_entry)
        return {e.change.knob for r in receipts for e in r.entries if e.change and e.detail == SEEN}

    def presumed(self, copy: Copy) -> list[Holding]:
        """What is still held, as far as this host knows."""
        restored = self.restored(copy)
        return [holding for holding in presumed(copy.holdings, copy.pending) if holding.knob not in restored]

    def refresh(self, store: Store, now: int, *, create: bool = True) -> None:
        """The files are listed before the store is read, so none of them is newer than what is saved."""
        if not create and not self.folder.is_dir():
            return
        older, new = self._files("held"), copy_of(store, now)
        with suppress(MirrorError):
            if (old := self.copy()) and old.revision <= new.revision and _alike(old, new):
                return
        self._save(self._name(new.revision), _COPY.dump_json(new))
        for path in set(older) - {self._name(new.revision)}:
            with suppress(OSError):
                path.unlink()

    def receipts(self) -> dict[Path, Receipt]:
        found = {}
        for path in self._files("restored"):
            with suppress(FileNotFoundError, MirrorError):
                found[path] = _load(path, _RECEIPT)
        return dict(sorted((found | self._unsaved).items(), key=lambda item: item[1].entries[0].at))

    def new_receipt(self) -> Path:
        return self.path(f"restored-{uuid.uuid4().hex}.json")

    def keep(self, path: Path, receipt: Receipt) -> bool:
        """Returns whether it is on disk. A full disk must not keep a cap in force, so memory will do."""
        self._unsaved[path] = receipt
        with suppress(MirrorError):
            self._save(path, _RECEIPT.dump_json(receipt))
            self._unsaved.pop(path, None)
            return True
        return False

    def forget(self, path: Path) -> None:
        self._unsaved.pop(path, None)
        with suppress(OSError):
            path.unlink()

    def _name(self, revision: int) -> Path:
        return self.path(f"held-{revision:012}.json")

    def _files(self, kind: str) -> list[Path]:
        try:
            names = os.listdir(self.folder)
        except OSError:
            return []
        return sorted(self.folder / name for name in names if name.startswith(f"{self._stem}.{kind}-"))

    def _save(self, path: Path, content: bytes) -> None:
        try:
            save_durably(content, path)
        except OSError as error:
            raise MirrorError(
                f"{self.folder} cannot be written ({error.strerror}), and nothing is set without a copy "
                "there; make room, or set `state_dir` to a folder that fairsteer may write"
            ) from None


def _alike(old: Copy, new: Copy) -> bool:
    return replace(old, revision=new.revision) == new


def _load(path: Path, shape: TypeAdapter[_T]) -> _T:
    try:
        return shape.validate_json(path.read_bytes())
    except FileNotFoundError:
        raise
    except OSError as error:
        raise MirrorError(
            f"{path} cannot be read ({error.strerror}); run this as the daemon's user"
        ) from None
    except ValidationError:
        raise MirrorError(f"{path} is damaged; a daemon writes it anew when the store answers") from None
