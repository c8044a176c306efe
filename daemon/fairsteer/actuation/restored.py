"""After a backup has been restored, the scheduler may hold values that fairsteer set later.

They look like changes by hand. Left alone they would stay for good, and `resume --retake` would take them
for the site's own and forget the originals.
"""

from fairsteer.actuation.writer import Writer
from fairsteer.control.reconcile import BY_HAND
from fairsteer.errors import InputError
from fairsteer.model.actions import Action
from fairsteer.model.text import counted, listed
from fairsteer.store.backup import RESTORE


def check_before_resuming(writer: Writer) -> None:
    """Asks the scheduler only at the first `resume` after a restore."""
    journal = writer.store.journal
    restored, resumed = (journal.entries(1, action=action) for action in (RESTORE, Action.RESUME))
    if not restored or (resumed and resumed[0].id > restored[0].id):
        return
    holdings = writer.catch_up(writer.scheduler.snapshot()).holdings
    moved = {e.change.knob for e in journal.entries(action=BY_HAND) if e.change and e.id > restored[0].id}
    if unclear := sorted(knob for knob in moved if knob in holdings and holdings[knob].yielded):
        raise InputError(
            f"the scheduler differs from the restored backup in {counted(len(unclear), 'value')} "
            f"({listed(unclear)}), which fairsteer may have set later; run `fairsteer release --force` to "
            "put back the originals, set again any that was changed by hand, and then resume"
        )
