"""The files with which an administrator installs the hook."""

import grp
import json
from collections.abc import Iterable, Mapping

from fairsteer.schedulers.pbs.site import HOOK
from fairsteer.settings.pbs import Pbs
from fairsteer.shipped import shipped

TABLE_FILE = f"{HOOK}.json"


def hook_table(rules: Mapping[str, object] | None, settings: Pbs) -> dict[str, object]:
    """What the hook reads. `rules` are `Matcher.outline`'s. Without members, it refuses no job."""
    members = {name: list(who) for name, who in settings.members.items()}
    return {"rules": rules, "members": members if settings.membership == "hook" else None}


def for_nobody(names: Iterable[str], settings: Pbs) -> list[str]:
    """The accounts and projects, patterns aside, that the hook would refuse to every user."""
    listed = {name.lower() for name in settings.members}
    plain = (name for name in names if not set("*?[") & set(name) and name.lower() not in listed)
    return sorted({name for name in plain if not _is_group(name)}) if settings.membership == "hook" else []


def _is_group(name: str) -> bool:
    try:
        return bool(grp.getgrnam(name))
    except (KeyError, ValueError):
        return False


def hook_files(rules: Mapping[str, object], settings: Pbs) -> dict[str, bytes]:
    files = {path.name: path.read_bytes() for path in sorted((shipped("pbs-conf") / "hooks").glob("*.*"))}
    return files | {TABLE_FILE: (json.dumps(hook_table(rules, settings), indent=1) + "\n").encode()}
