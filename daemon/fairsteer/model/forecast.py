"""The stored forecast of each domain's demand."""

import json
import math
from collections.abc import Mapping
from typing import NamedTuple

DEMAND = "demand"
"""The name of the advice that holds it."""
MODEL = "demand_model"
"""That of the advice that holds the network."""
PLAIN, LEARNED = "plain blend", "attention network"


class Band(NamedTuple):
    """A value for each step. Eight outcomes in ten should lie from `p10` to `p90`."""

    p10: tuple[float, ...]
    p50: tuple[float, ...]
    p90: tuple[float, ...]


class DomainForecast(NamedTuple):
    demand: Band
    """The amount running or waiting, as a mean over the step."""
    submitted: Band
    """The work submitted within the step, in hours of the resource."""
    submitted_total: Band
    """The same from the start to the step's end. Quantiles do not add up, so sums must come from here."""


class DemandForecast(NamedTuple):
    start: int
    step: int
    resource: str
    domains: Mapping[str, DomainForecast]

    @property
    def steps(self) -> int:
        return min((len(domain.demand.p50) for domain in self.domains.values()), default=0)

    @property
    def end(self) -> int:
        return self.start + self.step * self.steps

    def to_bytes(self) -> bytes:
        domains = {
            name: {kind: band._asdict() for kind, band in domain._asdict().items()}
            for name, domain in self.domains.items()
        }
        return json.dumps(self._asdict() | {"domains": domains}, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "DemandForecast | None":
        """None for anything but a whole forecast."""
        try:
            data = json.loads(content)
            domains = {
                name: DomainForecast(*(_band(bands[kind]) for kind in DomainForecast._fields))
                for name, bands in data["domains"].items()
            }
            found = cls(int(data["start"]), int(data["step"]), str(data["resource"]), domains)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
            return None
        lengths = {len(band.p50) for domain in domains.values() for band in domain}
        return found if found.step > 0 and len(lengths) <= 1 and 0 not in lengths else None


def _band(data: Mapping[str, list[float]]) -> Band:
    band = Band(*(tuple(map(float, data[name])) for name in Band._fields))
    if not all(0 <= low <= middle <= high < math.inf for low, middle, high in zip(*band, strict=True)):
        raise ValueError("the quantiles are out of order")
    return band
