"""Brings the journal up to date with what happened while the store was away."""

from fairsteer.actuation.mirror import Mirror, Receipt
from fairsteer.control.reconcile import BY_HAND, Reconciled
from fairsteer.model.plan import FAILSAFE, SEEN, Entry, Status
from fairsteer.model.times import DAY
from fairsteer.store import tables
from fairsteer.store.store import Store


def hand_in(store: Store, mirror: Mirror) -> int:
    """Journals this host's receipts as open entries, for the next look at the scheduler to settle.

    It needs no lock and can be repeated. Returns how many entries were new.
    """
    count = 0
    for path, receipt in mirror.receipts().items():
        store.leases.opened()
        with store.database.transaction(brief=True) as connection:
            store.leases.touch(connection)  # Two daemons that share the folder take turns.
            new, corrected = _unknown(store, receipt)
            if new or corrected:
                store.journal.amend(connection, new, corrected)
                if not receipt.caps_only:
                    store.leases.note_failsafe(connection, receipt.reason, receipt.entries[0].at)
        mirror.forget(path)
        count += len(new) + len(corrected)
    return count


def _unknown(store: Store, receipt: Receipt) -> tuple[list[Entry], list[Entry]]:
    """The entries that the journal lacks, and those for which it has another leader's guess."""
    new, corrected = [], []
    for entry in receipt.entries:
        assert entry.change is not None
        since = store.journal.of_knob(entry.change.knob, receipt.last_entry)
        same = [e for e in since if e.change and e.change.new == entry.change.new]
        if any(e.action == FAILSAFE and e.status in (Status.APPLIED, Status.UNCONFIRMED) for e in same):
            continue
        guess = next((e for e in same if e.status == Status.NOTED), None)
        if guess is None:
            new.append(entry)
        elif guess.action == BY_HAND:
            corrected.append(entry._replace(id=guess.id))
        elif entry.detail == SEEN:
            corrected.append(entry._replace(id=guess.id, status=Status.APPLIED))
    return new, corrected


def adopt(store: Store, mirror: Mirror, note: Entry) -> None:
    """A store that was restored from a backup, or made anew, would take fairsteer's values for the site's."""
    if copy := mirror.ahead_of(store):
        holdings = dict.fromkeys(store.journal.holdings()) | {h.knob: h for h in copy.holdings}
        store.journal.record([note, *(e._replace(cycle=None) for e in copy.pending)], holdings=holdings)
        store.leases.change(revision=tables.leases.c.revision + copy.revision)


def excuse(store: Store, place: str | None, result: Reconciled, now: int) -> None:
    """A value that is back at its original is not taken for a change by hand while a daemon is missing.

    That daemon may have failed safe, and cannot say so.
    """
    back = [
        (number, change)
        for number, (action, change) in enumerate(result.notices)
        if action == BY_HAND and change.new == result.holdings[change.knob].original
    ]
    if not back:
        return
    last = store.cycles.last(measured=True)
    missing = [m.name for m in store.leases.absent((last.at if last else now) - DAY) if m.place != place]
    for number, change in back if missing else []:
        reason = f"found restored, and put down to {missing[0]}, which is not in touch with the store"
        result.notices[number] = (FAILSAFE, change._replace(reason=reason))
        del result.holdings[change.knob]
