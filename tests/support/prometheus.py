"""promtool: the machine's own, or else unpacked from the distribution's package."""

import os
import shutil
from pathlib import Path

from fairsteer.testbed.packages import Unavailable, cached
from fairsteer.testbed.processes import ServiceError


def promtool():
    if os.environ.get("FAIRSTEER_UNPACK") != "1" and (own := shutil.which("promtool")):
        return Path(own)
    root = cached("promtool", "install Prometheus and put promtool on PATH", _fill)
    if not (root / "usr/bin/promtool").exists():
        raise Unavailable(f"{root} lacks promtool; delete that folder to fetch it again")
    return root / "usr/bin/promtool"


def _fill(apt, _):
    """It needs only the C library. Newer releases have a package for it alone."""
    apt.run("update")
    try:
        apt.unpack(["promtool"])
    except ServiceError:
        apt.unpack(["prometheus"])
