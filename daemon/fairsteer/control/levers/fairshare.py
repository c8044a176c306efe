"""The lever that sets the fairshare weights of sibling accounts."""

from collections.abc import Iterable, Mapping, Sequence

from fairsteer.control.levers.base import Lever, Wish
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob, amount
from fairsteer.model.plan import Position
from fairsteer.model.text import listed

_DEAD_BAND = 0.1
"""Fair Tree only ranks, so a weight within a tenth of the wish is left as it is."""
_INSTEAD = "use the account_priority or job_site_factor lever in its place"


class Fairshare(Lever):
    name = "fairshare"
    by_account = True

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        for domain, accounts in self.ground.roots.items():
            if len(accounts) == 1:
                yield Knob(Kind.ACCOUNT, accounts[0], Field.FAIRSHARE), domain

    def wishes(self, positions: Sequence[Position]) -> Iterable[Wish]:
        by_domain = {position.domain: position for position in positions}
        for knob, domain in self.in_order(by_domain):
            position = by_domain[domain]
            value = max(1, round(self.top * position.weight))
            if abs(value - amount(self.ground.values[knob])) > _DEAD_BAND * value:
                reason = f"{domain} should hold {position.weight:.1%} for now: it {position.reason}"
                yield self.wish(knob, value, reason)

    def check(self) -> Iterable[Finding]:
        ground, tree = self.ground, self.ground.queue.snapshot.accounts
        yield from self.leak(ground.other_partitions, ground.other_qos)
        parents = {tree[knob.name] for knob in self.knobs}
        if split := [domain for domain, accounts in ground.roots.items() if len(accounts) != 1]:
            message = f"Fair Tree needs each domain to be one account subtree, unlike {listed(split)}"
            yield self.finding(Level.NO_EFFECT, "siblings", message, _INSTEAD)
        elif len(parents) > 1:
            message = f"Fair Tree compares only siblings, and the domains lie under {listed(sorted(parents))}"
            yield self.finding(Level.NO_EFFECT, "siblings", message, _INSTEAD)
        else:
            yield from self.check_siblings(tree)
        if merged := [knob.name for knob in self.knobs if ground.values[knob] == SHARE_OF_PARENT]:
            message = f"{listed(merged)}: Fairshare=parent is set, and a number there would reshape the tree"
            yield self.finding(Level.HARM, "fairshare-parent", message, _INSTEAD)

    def check_siblings(self, tree: Mapping[str, str]) -> Iterable[Finding]:
        """For those that stand beside the domains and belong to none."""
        ours = {knob.name for knob in self.knobs}
        parents = {tree[name] for name in ours}
        if others := [name for name, parent in tree.items() if parent in parents and name not in ours]:
            message = (
                f"{listed(others)}: in no domain, and outweighed by siblings with up to {self.top} shares"
            )
            yield self.finding(
                Level.WARNING, "siblings", message, "put them in a domain, or raise their shares"
            )
