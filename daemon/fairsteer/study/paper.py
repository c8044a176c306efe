"""What the paper prints. Shares and errors are fractions of capacity."""

from typing import NamedTuple

from fairsteer.model.shares import vector

SOURCE = (
    'H. Shim, "Policy-aware GPU resource allocation for national supercomputing", '
    "Scientific Reports 16:12438 (2026), doi:10.1038/s41598-026-42625-6"
)
DOMAINS = ("computer-science", "materials", "chemistry", "fusion", "earth-science", "engineering")
TARGET = vector([0.39, 0.34, 0.18, 0.06, 0.02, 0.01])
ESTIMATE = vector([0.3861, 0.1642, 0.119, 0.1127, 0.11, 0.108])
"""Its Table 4, with the further digits that its text gives. Fusion's share is the remainder."""
WINDOWS = 28


class Inflation(NamedTuple):
    factor: float
    windows: int


INFLATIONS = {"spike": Inflation(1.5, 2), "plateau": Inflation(1.2, 8)}


class Key(NamedTuple):
    """Names one figure of the study."""

    section: str
    case: str
    strategy: str
    measure: str


def _errors(section: str, case: str, strategy: str, mae: float, rmse: float) -> dict[Key, float]:
    return {Key(section, case, strategy, "mae"): mae, Key(section, case, strategy, "rmse"): rmse}


PUBLISHED = {
    **_errors("strategies", "", "proportional", 0.0812, 0.0963),
    **_errors("strategies", "", "static", 0.0803, 0.0959),
    **_errors("strategies", "", "combined", 0.0130, 0.0166),
    **_errors("inflation", "spike", "proportional", 0.0889, 0.1300),
    **_errors("inflation", "spike", "combined", 0.0497, 0.0767),
    **_errors("inflation", "plateau", "proportional", 0.0896, 0.1313),
    **_errors("inflation", "plateau", "combined", 0.0510, 0.0786),
    **{
        Key("domains", name, "static", "share"): float(share)
        for name, share in zip(DOMAINS, ESTIMATE, strict=True)
    },
    Key("strategies", "", "static", "a"): 0.1631,
}
"""It does not say which baseline its stress tests have. Ours is the one that reacts to demand."""
