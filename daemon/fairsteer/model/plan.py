"""What the controller makes of each domain, what it wants written, and what has been."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from fairsteer.model.actions import Action
from fairsteer.model.knobs import Field, Knob, Value, show_value
from fairsteer.model.text import listed

FAILSAFE = Action.FAILSAFE
"""The journal's action for a value that fairsteer gave back because it could not, or would not, steer."""
OVERTAKEN = "it landed after later writes"
SEEN = "written without the store, and read back"


class Position(NamedTuple):
    """One domain in one cycle. Shares are fractions; `running` and `waiting` are in the policy's resource."""

    domain: str
    rank: int
    """1 goes first."""
    target_share: float
    delivered_hours: float
    booked_hours: float
    """Delivered, plus what its running jobs are expected to use before the period ends."""
    lent_hours: float
    """How far that is past its due. Until it has twice its target, that means the whole period's due."""
    need: float
    """1 with nothing booked or expected, 0 on target, negative when ahead."""
    short: bool
    """It is behind its due, which is its target plus its part of what others have no work for."""
    weight: float
    """The part of the cluster that it should hold for now."""
    starved: bool
    passed_over: float
    """For how many seconds its oldest waiting job has been its oldest."""
    running: float
    waiting: float
    waiting_jobs: int
    arriving: float
    """How much of the cluster the work that it has submitted lately would keep busy."""
    reason: str
    attainable_share: float = 0.0
    """From here on, the fields are for people to read. The controller leaves them unset."""
    delivered_share: float = 0.0
    due_hours: float = 0.0
    """What it is still due by the period's end, given the demand that it is expected to have."""
    cap: float = 1.0
    """The share of capacity above which its demand earns no claim."""
    triggered: bool = False


class Change(NamedTuple):
    knob: Knob
    old: Value
    new: Value
    lever: str
    domain: str
    reason: str

    def __str__(self) -> str:
        return f"{self.knob}: {show_value(self.old)} -> {show_value(self.new)}"


@dataclass(frozen=True)
class Plan:
    changes: tuple[Change, ...] = ()
    deferred: int = 0
    """Changes left for later cycles, to stay within the number of writes."""


class Holding(NamedTuple):
    """A knob that fairsteer has written, or was about to."""

    knob: Knob
    lever: str
    original: Value
    """What was there before fairsteer first wrote it."""
    written: Value
    """What fairsteer last saw there as its own doing."""
    loaded: str
    """The scheduler's `Snapshot.loaded` at the time."""
    yielded: bool = False
    """Somebody else changed it since, so fairsteer leaves it alone."""


def still_set(holdings: Iterable[Holding]) -> list[Holding]:
    return [holding for holding in holdings if not holding.yielded and holding.written != holding.original]


def holding_back(holdings: Iterable[Holding]) -> list[str]:
    """Warnings for when fairsteer is not writing, and so lifts nothing."""
    held = still_set(holdings)
    jobs = listed(holding.knob.name for holding in held if holding.knob.field == Field.EXCLUDED)
    said = f"hints keep job {jobs} off some nodes, however long the wait; `fairsteer release` ends that"
    return caps_in_force(held) + [said] * bool(jobs)


def caps_in_force(holdings: Iterable[Holding]) -> list[str]:
    ours = (holding for holding in still_set(holdings) if holding.knob.field == Field.GPU_CAP)
    caps = listed(f"{holding.knob.name} at {holding.written}" for holding in ours)
    return (
        [f"GPU caps stay in force ({caps}) and can hold jobs back; `fairsteer release` lifts them"]
        if caps
        else []
    )


class Status(StrEnum):
    INTENDED = "intended"
    """Journalled and perhaps written. Only a crash leaves an entry like this."""
    UNCONFIRMED = "unconfirmed"
    """Written, but not seen when read back. The next look at the scheduler settles it."""
    APPLIED = "applied"
    SENT = "sent"
    """Accepted, for a job whose value the scheduler does not show because it runs or is held."""
    FAILED = "failed"
    SKIPPED = "skipped"
    """Not written: the object was gone or had changed, or its job had started."""
    NOTED = "noted"
    """Not a write: something that fairsteer saw or was told."""
    OPEN = "open"
    """A notice that has been given, and on which a recall may follow."""
    CLOSED = "closed"
    """A notice that has been followed by a recall, or has lapsed."""


class Entry(NamedTuple):
    """One line of the journal."""

    id: int
    at: int
    cycle: int | None
    action: str
    actor: str
    status: Status
    change: Change | None
    detail: str


def presumed(holdings: Iterable[Holding], entries: Iterable[Entry]) -> list[Holding]:
    """What to tell people is set. A first write counts from its intent, as its writer may have died."""
    unsure = (Status.INTENDED, Status.UNCONFIRMED)
    sent = {e.change.knob: e.change.new for e in entries if e.change and e.status in unsure}
    return [
        h._replace(written=sent[h.knob]) if h.knob in sent and h.written == h.original else h
        for h in holdings
    ]
