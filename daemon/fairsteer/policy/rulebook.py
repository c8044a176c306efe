"""All of a policy's names and patterns of one kind, indexed so that thousands can be looked up quickly."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from fairsteer.errors import InputError

_WILDCARD = re.compile(r"\[!?+]?+[^]]*]|[*?]")
_MOST_REMEMBERED = 200_000

DomainRules = tuple[tuple[str, tuple[str, ...]], ...]
"""Each domain's name and rules, in the policy's order."""


class _Pattern(NamedTuple):
    fixed: int
    rule: str
    domain: int
    is_simple: bool
    """It is `text*`, `*text` or `*text*`, so whatever finds it in the index matches it."""


class Rulebook:
    """A name beats a pattern, and a pattern with more fixed characters beats one with fewer.

    A pattern is filed under its fixed start, end or middle, so that a name meets only those that may fit.
    """

    def __init__(self, kind: str, rules: DomainRules) -> None:
        self._kind = kind
        self._domains = [name for name, _ in rules]
        self.names: dict[str, int] = {}
        """With a bare `*`, which is no pattern here."""
        self._starts: dict[str, list[_Pattern]] = defaultdict(list)
        self._ends: dict[str, list[_Pattern]] = defaultdict(list)
        self._middles: dict[str, list[_Pattern]] = defaultdict(list)
        for domain, (_, names) in enumerate(rules):
            for rule in map(str.lower, names):
                if rule != "*" and ("*" in rule or "?" in rule or "[" in rule):
                    self._file(rule, domain)
                else:
                    self.names[rule] = domain
        self._start_sizes, self._end_sizes = set(map(len, self._starts)), set(map(len, self._ends))
        self._any_middle = re.compile("|".join(map(re.escape, self._middles))).search
        self.has_patterns = bool(self._starts or self._ends or self._middles)
        self._known: dict[str, int | None] = {}

    def _file(self, rule: str, domain: int) -> None:
        texts = _WILDCARD.split(rule)
        start, end, longest = texts[0], texts[-1], max(texts, key=len)
        if start and len(start) >= len(end):
            index, text, simple = self._starts, start, f"{start}*"
        elif end:
            index, text, simple = self._ends, end, f"*{end}"
        else:
            index, text, simple = self._middles, longest, f"*{longest}*"
        index[text].append(_Pattern(sum(map(len, texts)), rule, domain, rule == simple))

    def patterns(self) -> list[tuple[str, int]]:
        """Each with its domain. The first that fits a name decides."""
        indexes = (self._starts, self._ends, self._middles)
        every = (pattern for index in indexes for filed in index.values() for pattern in filed)
        return [(pattern.rule, pattern.domain) for pattern in sorted(every, reverse=True)]

    def first(self, names: Iterable[str]) -> int | None:
        """The domain of the first of these names that has one."""
        for name in names:
            domain = self._known.get(name, -1)
            if domain == -1:
                domain = self._match(name.lower())
                if len(self._known) < _MOST_REMEMBERED:
                    self._known[name] = domain
            if domain is not None:
                return domain
        return None

    def _match(self, name: str) -> int | None:
        if name in self.names or not self.has_patterns or not name:
            return self.names.get(name)
        near: list[_Pattern] = []
        for size in self._start_sizes:
            near += self._starts.get(name[:size], ())
        for size in self._end_sizes:
            near += self._ends.get(name[-size:], ())
        if self._middles and self._any_middle(name):
            near += [pattern for text, filed in self._middles.items() if text in name for pattern in filed]
        hits = [pattern for pattern in near if pattern.is_simple or fnmatchcase(name, pattern.rule)]
        return self._closest(name, hits) if hits else None

    def _closest(self, name: str, hits: list[_Pattern]) -> int:
        best = max(hits)
        for other in hits:
            if other.fixed == best.fixed and other.domain != best.domain:
                raise InputError(
                    f"policy: {self._kind} {name!r} matches {other.rule!r} in {self._domains[other.domain]} "
                    f"as closely as {best.rule!r} in {self._domains[best.domain]}; "
                    "list it by name in one of these domains"
                )
        return best.domain


@lru_cache(maxsize=64)
def rulebook(kind: str, rules: DomainRules) -> Rulebook:
    """Kept by content, since a policy that is read from the store is a new object each time."""
    return Rulebook(kind, rules)
