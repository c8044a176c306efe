"""What an adviser has worked out, as the store keeps it."""

from collections.abc import Mapping
from typing import NamedTuple


class Advice(NamedTuple):
    """A trained model, or the answers that one gave. A cluster has at most one of each name."""

    name: str
    made: int
    in_use: str
    """The method in service, which may be a plain fallback."""
    note: str = ""
    """Why that one, in a sentence for `status`."""
    since: int | None = None
    until: int | None = None
    """With `since`, the range of the data that it was made from."""
    scores: Mapping[str, float] = {}
    content: bytes = b""
    """In a form that runs no code when it is read, such as a `Bundle` or JSON."""
    tried: int = 0
    """When it was last worked on, whether or not anything came of it. The store sets it."""
    trouble: str = ""
    """Why nothing did. All else is then still from the last success, or empty if there was none."""
