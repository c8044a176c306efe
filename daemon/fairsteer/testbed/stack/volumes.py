"""What outlasts a container: its data, and the secrets, each of which has a volume to itself."""

import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

from fairsteer.testbed.folders import write_private
from fairsteer.testbed.stack.running import wait_for

DATA = Path("/data")
SECRETS = Path("/secrets")


def new_secret() -> str:
    return secrets.token_hex(32)


def own(name: str, make: Callable[[], str] = new_secret) -> Path:
    """The file of a secret that this service makes on its first start. Only one service makes each."""
    file = SECRETS / name
    if not file.exists():
        write_private(file, make())
    return file


def given(name: str) -> Path:
    """The file of a secret that another service makes."""
    file = SECRETS / name
    wait_for(str(file), file.exists)
    return file


def database(fill: Callable[[], object]) -> None:
    """Has `fill` make DATA/database on the first start, and again if a stop cut that short."""
    unfinished, folder = DATA / "unfinished", DATA / "database"
    if folder.exists() and not unfinished.exists():
        return
    unfinished.touch()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    fill()
    unfinished.unlink()
