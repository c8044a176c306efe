"""One daemon's part in deciding who leads a cluster."""

import fcntl
import os
import socket
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NamedTuple

from fairsteer.actuation.mirror import Mirror
from fairsteer.model.leases import Claim, Lease, Member, uptime
from fairsteer.store.store import Store

TRUSTED = 2 / 3
"""The part of its lease in which a leader starts commands. The rest is for them to land."""
RENEWALS = 6
"""In the length of one lease."""


class Seat:
    """A file that the leader keeps locked, by which a successor on its host sees at once that it has died."""

    def __init__(self, mirror: Mirror) -> None:
        self._path = mirror.path("leader")
        self._file: IO[str] | None = None

    def take(self, token: str) -> None:
        """If it cannot be had, a successor only waits for the lease to run out."""
        with suppress(OSError):
            if self._file is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._locked("a", fcntl.LOCK_EX)
                self._file.truncate(0)
                print(token, end="", file=self._file, flush=True)

    def leave(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError), file:
                file.truncate(0)

    def has_died(self, lease: Lease) -> bool:
        with suppress(OSError, ValueError), self._locked("r", fcntl.LOCK_SH) as file:
            return file.read() == lease.token
        return False

    def is_taken(self) -> bool:
        """Whether a living daemon on this host leads, or did when it last heard from the store."""
        try:
            self._locked("r", fcntl.LOCK_SH).close()
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _locked(self, mode: str, how: int) -> IO[str]:
        file = self._path.open(mode)
        try:
            fcntl.flock(file, how | fcntl.LOCK_NB)
        except OSError:
            file.close()
            raise
        return file


class _Grant(NamedTuple):
    epoch: int
    asked: float
    """When the store was asked, which is before it started the lease's time."""
    seconds: int


class Leadership:
    """`tick` and `resign` call the store, and belong to one thread. Any thread may ask for the `claim`."""

    def __init__(self, store: Store, mirror: Mirror, elapsed: Callable[[], float] = uptime) -> None:
        self.member = Member(uuid.uuid4().hex, f"{socket.gethostname()}:{os.getpid()}", mirror.place)
        self.seat = Seat(mirror)
        self.rival: str | None = None
        """Who else led, when the store was last asked."""
        self._leases, self._elapsed = store.leases, elapsed
        self._grant: _Grant | None = None
        self._attended: float | None = None
        self._unchanged: tuple[tuple[int, float], float] | None = None
        store.database.owner = self.member.token

    @property
    def led(self) -> bool:
        """Whether it was the leader when it last heard from the store."""
        return self._grant is not None

    @property
    def claim(self) -> Claim | None:
        grant = self._grant
        if grant is None or not self._holds(grant.epoch):
            return None
        return Claim(grant.epoch, lambda: self._holds(grant.epoch))

    def _holds(self, epoch: int) -> bool:
        grant = self._grant
        return bool(
            grant and grant.epoch == epoch and self._elapsed() < grant.asked + TRUSTED * grant.seconds
        )

    def tick(self, seconds: int, *, willing: bool = True) -> Lease:
        """Renews, takes or gives up the lease, as is due. Returns it as it was found."""
        asked, lease, grant = self._elapsed(), self._leases.opened(), self._grant
        mine = lease.token == self.member.token
        free = not mine and self._is_free(lease)
        self.rival = None if mine or free else lease.holder
        if not mine:
            self._drop()
            if free and willing and self._leases.take(lease, self.member, seconds):
                self._granted(_Grant(lease.epoch + 1, asked, seconds))
        elif not willing:
            self.resign()
        elif grant is None or not lease.live or asked >= grant.asked + grant.seconds / RENEWALS:
            if self._leases.renew(lease.epoch, self.member, seconds):
                self._granted(_Grant(lease.epoch, asked, seconds))
            else:
                self._drop()
        if self._attended is None or asked >= self._attended + seconds / RENEWALS:
            self._leases.attend(self.member, seconds)
            self._attended = asked
        return lease

    def resign(self) -> None:
        """It stops trusting the lease before anybody else can have it."""
        self._drop()
        self._leases.give_up(self.member)

    def standbys(self) -> list[Member]:
        return [member for member in self._leases.present() if member.token != self.member.token]

    def _granted(self, grant: _Grant) -> None:
        self.seat.take(self.member.token)
        self._grant = grant

    def _drop(self) -> None:
        self._grant = None
        self.seat.leave()

    def _is_free(self, lease: Lease) -> bool:
        """A lease that nobody renews runs out by this clock too, in case the database's was set back."""
        state, now = (lease.epoch, lease.expires), self._elapsed()
        if self._unchanged is None or self._unchanged[0] != state:
            self._unchanged = state, now
        if lease.token and self.seat.has_died(lease):
            self._leases.leave(lease.token)
            return True
        return not lease.live or now - self._unchanged[1] > lease.seconds
