"""The JSON Web Token. It is read afresh for every request, and no message ever repeats it."""

import base64
import json
import os
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from fairsteer.errors import InputError, SchedulerError
from fairsteer.textfile import read_text

RENEW = "Make a new one with `scontrol token username=USER lifespan=SECONDS`."

_VARIABLE = "SLURM_JWT"
_LONGEST = 16_384
# `scontrol token` prints the variable's name too.
_FORM = re.compile(rf"(?:export )?(?:{_VARIABLE}=)?[\"']?([\w-]+\.([\w-]+)\.[\w-]+)[\"']?", re.ASCII)


@dataclass(frozen=True)
class Token:
    secret: str = field(repr=False)
    source: str
    user: str
    """The user that it names, if it uses one of Slurm's own claims for that."""


def read_token(file: Path | None) -> Token:
    """Only Slurm can verify a token. The claims are read to give clear messages, and to know the user."""
    source = str(file or _VARIABLE)
    found = _FORM.fullmatch(_text(file).strip())
    claims = _claims(found[2]) if found else None
    if found is None or claims is None:
        raise SchedulerError(f"{source} does not hold one JSON Web Token. {RENEW}")
    expires = claims.get("exp")
    if isinstance(expires, int) and 0 <= expires < time.time():
        when = datetime.fromtimestamp(expires, UTC).strftime("%Y-%m-%d %H:%M UTC")
        raise SchedulerError(f"The token in {source} expired at {when}. {RENEW}")
    return Token(found[1], source, str(claims.get("sun") or claims.get("username") or ""))


def _text(file: Path | None) -> str:
    if file is None:
        if not os.environ.get(_VARIABLE):
            raise SchedulerError(f"slurmrestd needs a token. Set `slurm.rest.token_file`, or {_VARIABLE}.")
        return os.environ[_VARIABLE]
    return read_small_file(file, _LONGEST, "token file")


def read_small_file(file: Path, most: int, what: str) -> str:
    """Never waits on a pipe or reads a device."""
    try:
        if file.exists() and not file.is_file():
            raise SchedulerError(f"{file} cannot be the {what}: it is no plain file.")
        return read_text(file, most)
    except (OSError, InputError) as error:
        raise SchedulerError(f"Could not read the {what}: {error}") from None


def _claims(payload: str) -> dict[str, object] | None:
    try:
        claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    except (ValueError, RecursionError):
        return None
    return claims if isinstance(claims, dict) else None
