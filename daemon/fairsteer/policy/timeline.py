"""Which policy judges which stretch of time."""

import hashlib
import json
import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.model.times import Span
from fairsteer.policy.periods import period_at
from fairsteer.policy.schema import Policy

MAX_PERIODS = 5000


class Term(NamedTuple):
    """A period, with the one policy that judges it."""

    span: Span
    policy: Policy
    digest: str
    """Names the policy file's content."""


@dataclass(frozen=True)
class Decision:
    """A policy file with its account map read in and its dated changes worked out."""

    versions: tuple[tuple[int, Policy], ...]
    """Each policy and the moment from which it holds. The first holds from 0."""

    def policy_at(self, moment: int) -> Policy:
        return next(
            (policy for since, policy in reversed(self.versions) if since <= moment), self.versions[0][1]
        )

    def term_at(self, moment: int) -> Term:
        """A dated change splits the period in which it falls."""
        policy = self.policy_at(moment)
        start, end = period_at(policy, moment)
        dates = [since for since, _ in self.versions]
        start = max([start, *(since for since in dates if since <= moment)])
        end = min([end, *(since for since in dates if since > moment)])
        return Term(Span(start, end), policy, self.digest)

    @property
    def has_hard_ceiling(self) -> bool:
        return any(domain.hard_ceiling for _, policy in self.versions for domain in policy.leaves().values())

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"from": at, "policy": p.model_dump(mode="json", exclude_none=True)} for at, p in self.versions
        ]

    @classmethod
    def from_json(cls, stored: list[dict[str, Any]]) -> Self:
        return cls(tuple((item["from"], Policy.model_validate(item["policy"])) for item in stored))

    @cached_property
    def digest(self) -> str:
        """Leaves defaults out, so that a release with a new setting does not rename old policies."""
        content = [(at, p.model_dump(mode="json", exclude_defaults=True)) for at, p in self.versions]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Timeline:
    """The decisions that were put in force, oldest first, each with its moment.

    Each takes over the period that is open when it comes, and never one that has closed. The first also
    judges all earlier time.
    """

    decisions: Sequence[tuple[int, Decision]]

    @classmethod
    def of(cls, decision: Decision) -> Self:
        return cls([(0, decision)])

    @property
    def zone(self) -> ZoneInfo:
        """The newest policy's."""
        return ZoneInfo(self.decisions[-1][1].versions[-1][1].timezone)

    @cached_property
    def _reigns(self) -> list[tuple[float, Decision]]:
        """Each decision that judges any time, and from when."""
        reigns: list[tuple[float, Decision]] = [(-math.inf, self.decisions[0][1])]
        for since, decision in self.decisions[1:]:
            start = max(decision.term_at(since).span.start, _term_in(reigns, since).span.start)
            reigns = [*(reign for reign in reigns if reign[0] < start), (start, decision)]
        return reigns

    def term_at(self, moment: int) -> Term:
        return _term_in(self._reigns, moment)

    def stretches(self, span: Span) -> list[tuple[Span, Policy]]:
        """`span`, cut wherever another policy takes over."""
        dates = {at for start, d in self._reigns for at in (start, *(since for since, _ in d.versions))}
        edges = [span.start, *sorted(int(at) for at in dates if span.start < at < span.end), span.end]
        return [(Span(start, end), self.term_at(start).policy) for start, end in pairwise(edges)]

    def terms(self, span: Span) -> list[Term]:
        """Every term that overlaps `span`, whole."""
        terms = [self.term_at(span.start)]
        while terms[-1].span.end < span.end:
            if len(terms) == MAX_PERIODS:
                raise InputError(
                    f"the range covers over {MAX_PERIODS:,} periods; narrow it with --from and --to"
                )
            terms.append(self.term_at(terms[-1].span.end))
        return terms


def _term_in(reigns: list[tuple[float, Decision]], moment: int) -> Term:
    index = bisect_right([start for start, _ in reigns], moment) - 1
    start, decision = reigns[index]
    end = reigns[index + 1][0] if index + 1 < len(reigns) else math.inf
    term = decision.term_at(moment)
    return term._replace(span=Span(int(max(term.span.start, start)), int(min(term.span.end, end))))
