"""Who is at the keyboard, by evidence that they cannot simply type."""

import os
import pwd
from contextlib import suppress
from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.settings.approval import Approval
from fairsteer.store.approvals import session_role
from fairsteer.store.database import Database

UID_MAP = Path("/proc/self/uid_map")


def person(rules: Approval, database: Database) -> str:
    if rules.identity == "account":
        return _account(rules)
    if role := session_role(database):
        return role
    raise InputError("`approval.identity` is `database`, but SQLite has no roles; set it to `account`")


def _account(rules: Approval) -> str:
    """The real uid's. Anybody can set SUDO_UID, so it counts only where sudo is the one way in, or under
    root, who can become anybody. The login uid never counts: a process that has none, such as a batch job,
    may choose its own."""
    uid = os.getuid()
    if _is_chosen(uid):
        raise InputError(
            "this runs in a user namespace, where anybody can take any account's name; "
            "run it on the machine itself, or use `identity: database` under `approval`"
        )
    name, caller = _name(uid), os.environ.get("SUDO_UID", "")
    through_sudo = (uid == 0 or name in rules.sudo_accounts) and caller.isascii() and caller.isdigit()
    return _name(int(caller[:20])) if through_sudo else name


def _is_chosen(uid: int) -> bool:
    """Without privilege, a user can map one uid of their choice to their own."""
    with suppress(OSError):
        ranges = [tuple(map(int, line.split())) for line in UID_MAP.read_text().splitlines()]
        return not any(first <= uid < first + count and count > 1 for first, _, count in ranges)
    return False


def _name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except (KeyError, OverflowError):
        return f"uid {uid}"
