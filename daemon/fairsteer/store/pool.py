"""Several clusters of one database, whose shares are judged together."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from fairsteer.policy.targets import Targets
from fairsteer.policy.timeline import Decision, Term
from fairsteer.store.store import Store


@dataclass(frozen=True)
class Pool:
    stores: Sequence[Store]

    def decisions(self) -> list[tuple[int, Decision]]:
        """A policy holds for all from the moment that the first of them took it up."""
        taken_up = sorted(
            (d for store in self.stores for d in store.policies.decisions()), key=lambda d: d[0]
        )
        return [next(same) for _, same in groupby(taken_up, key=lambda d: d[1].digest)]

    def share_a_policy(self) -> bool:
        newest = (store.policies.decisions()[-1:] for store in self.stores)
        return len({decision.digest for last in newest for _, decision in last}) <= 1

    def fixed_targets(self, term: Term) -> Targets | None:
        return next(filter(None, (store.policies.fixed_targets(term) for store in self.stores)), None)

    def polled_to(self) -> int | None:
        return max((store.jobs.marks().polled_to or 0 for store in self.stores), default=0) or None
