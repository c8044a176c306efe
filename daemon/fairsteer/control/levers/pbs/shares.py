"""The lever that sets shares in PBS's `resource_group`."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from fairsteer.control.levers.fairshare import Fairshare
from fairsteer.control.levers.pbs.names import name_on, sole_names, strays
from fairsteer.model.cluster import ShareTree, lineage
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.text import listed
from fairsteer.policy.schema import UNASSIGNED

_INSTEAD = "use the domain_priority lever in its place"


class EntityShares(Fairshare):
    by_account = False

    @cached_property
    def _tree(self) -> ShareTree:
        """With a leaf below the root for each domain that is one entity, and that the file lacks."""
        tree = self.ground.queue.snapshot.share_tree or ShareTree("", {})
        there = {name.lower() for name in tree.parents}
        sole = sole_names(self.ground).values()
        new = {name: "root" for kind, name in sole if kind == tree.leaves and name.lower() not in there}
        return tree._replace(parents={**tree.parents, **new})

    def _domain_of(self, leaf: str) -> str:
        name, matcher = leaf.partition(":")[0].lower(), self.ground.queue.matcher
        if self._tree.leaves == "queue":
            return matcher.name("", queue=name)
        return matcher.name(name, group="" if self._tree.leaves == "account" else name)

    @cached_property
    def _roots(self) -> dict[str, list[str]]:
        """For each domain, the topmost entities that hold its leaves and no others."""
        parents, below = self._tree.parents, defaultdict[str, set[str]](set)
        for leaf in parents.keys() - parents.values() if self._tree.leaves != "user" else ():
            for name in lineage(leaf, parents):
                below[name].add(self._domain_of(leaf))
        return {
            domain: [name for name, up in parents.items() if below[name] == {domain} != below[up]]
            for domain in self.ground.queue.matcher.domains
        }

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        for domain, names in self._roots.items():
            if len(names) == 1:
                yield Knob(Kind.ENTITY, names[0], Field.FAIRSHARE), domain

    def check(self) -> Iterable[Finding]:
        if self.ground.queue.snapshot.share_tree is None:
            return
        yield from self.leak(self.ground.other_partitions, [])
        leaves, parents = self._tree
        above = {parents[knob.name] for knob in self.knobs}
        if leaves == "user":
            message = "fairshare is by user, and a user can work for several domains"
            fix = f"set `fairshare_entity` to egroup, Account_Name or queue in sched_config, or {_INSTEAD}"
            yield self.finding(Level.NO_EFFECT, "entity", message, fix)
        elif missed := self.missed:
            message = f"fairshare is by {leaves}, and {listed(missed)} is not one subtree of resource_group"
            fix = f"put each domain's entities under one line of their own there, or {_INSTEAD}"
            yield self.finding(Level.NO_EFFECT, "siblings", message, fix)
        elif len(above) > 1:
            message = f"shares compare only among siblings, and the domains lie under {listed(sorted(above))}"
            yield self.finding(Level.NO_EFFECT, "siblings", message, _INSTEAD)
        else:
            yield from self.check_siblings(parents)
            yield from self._check_strays()

    def _check_strays(self) -> Iterable[Finding]:
        leaves, parents = self._tree
        owners = {name.partition(":")[0].lower(): self._domain_of(name) for name in parents}
        owners = {name: domain for name, domain in owners.items() if domain != UNASSIGNED}
        entity = name_on(leaves.partition(":")[0])
        yield from strays(self, lambda job: owners.get(entity(job).lower()), "charged")
