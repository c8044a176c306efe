"""What `state_dir` has to say to `doctor`, and to `status` while the store is down."""

import os
from contextlib import suppress

from fairsteer.actuation.mirror import MirrorError
from fairsteer.model.findings import Finding, Level
from fairsteer.model.plan import caps_in_force, still_set
from fairsteer.model.text import counted
from fairsteer.service.connect import open_mirror
from fairsteer.settings.config import Config


def check_state_dir(config: Config) -> list[Finding]:
    """Only a warning, since the daemon may run as another user."""
    folder = open_mirror(config).folder
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return []
    message = f"this user cannot write {folder}, and a daemon that cannot will set nothing"
    return [Finding(Level.WARNING, "state-dir", message, "set `state_dir` to a folder of the daemon's user")]


def known_here(config: Config) -> str:
    """Empty if this host has no copy."""
    mirror = open_mirror(config).or_only_other()
    with suppress(MirrorError):
        if copy := mirror.copy():
            restored, held = mirror.restored(copy), still_set(mirror.presumed(copy))
            count = counted(len(held), "value")
            said = [f"{config.cluster_name}: by the copy in {mirror.folder}, {count} still set"]
            said += ["GPU caps are among them"] if caps_in_force(held) else []
            said += ["`fairsteer failsafe` restores them"] if held else []
            said += [f"the fail safe has restored {counted(len(restored), 'value')}"] if restored else []
            return "; ".join(said)
    return ""
