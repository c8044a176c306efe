"""What the makers and the senders of reports both know."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fairsteer.settings.config import Config
from fairsteer.settings.reports import Mail, parse_address
from fairsteer.store.reports import WHOLE, Kind, Parcel


@dataclass(frozen=True)
class Site:
    config: Config
    file: Path
    """The configuration's, for the command that remakes a report. It is not read again."""
    store_url: str | None = None
    """Where `--store` overrode it."""


class Draft(NamedTuple):
    parcels: list[Parcel]
    warnings: list[str]


def recipients(mail: Mail | None, kind: Kind = "closed") -> list[tuple[str, str]]:
    """Each domain as the configuration spells it, or `WHOLE`, with each address that gets it, once."""
    if mail is None:
        return []
    lists = {WHOLE: (*mail.to, *(mail.to_at_close if kind == "closed" else ()))} | mail.leads
    pairs = ((domain, parse_address(text).addr_spec) for domain, texts in lists.items() for text in texts)
    return list({(domain, address.lower()): (domain, address) for domain, address in pairs}.values())
