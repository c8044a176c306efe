"""Which policy judges which stretch of time."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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

    A period is judged by the last one put in force before its end. The first also judges all earlier time.
    """

    decisions: Sequence[tuple[int, Decision]]

    @classmethod
    def of(cls, decision: Decision) -> Self:
        return cls([(0, decision)])

    @property
    def zone(self) -> ZoneInfo:
        """The newest policy's."""
        return ZoneInfo(self.decisions[-1][1].versions[-1][1].timezone)

    def term_at(self, moment: int) -> Term:
        end = None
        for since, decision in reversed(self.decisions[1:]):
            reach = decision.term_at(since).span.start
            if reach <= moment:
                return _until(decision.term_at(moment), end)
            end = reach if end is None else min(end, reach)
        return _until(self.decisions[0][1].term_at(moment), end)

    def terms(self, span: Span) -> list[Term]:
        """Every term that overlaps `span`, whole."""
        terms = [self.term_at(span.start)]
        while terms[-1].span.end < span.end:
            if len(terms) == MAX_PERIODS:
                raise InputError(
                    f"the data covers over {MAX_PERIODS:,} periods; narrow it with --from and --to"
                )
            terms.append(self.term_at(terms[-1].span.end))
        return terms


def _until(term: Term, end: int | None) -> Term:
    return term if end is None or term.span.end <= end else term._replace(span=Span(term.span.start, end))
