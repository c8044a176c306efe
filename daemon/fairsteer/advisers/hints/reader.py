"""Reads a hint by the method that the site chose. Importing this loads nothing heavy."""

from fairsteer.advisers.hints import rules
from fairsteer.model.hints import NO_NAMES, Reading, SiteNames
from fairsteer.settings.advisers.hints import Hints


def by_rules(text: str, names: SiteNames = NO_NAMES) -> Reading:
    return rules.read(text[:1000], names)


class Reader:
    def __init__(self, settings: Hints) -> None:
        self.notes: list[str] = []
        """Why a fallback is in use, each reason once."""

    def read(self, text: str, names: SiteNames = NO_NAMES) -> Reading:
        return by_rules(text, names)


def open_reader(settings: Hints) -> Reader:
    return Reader(settings)
