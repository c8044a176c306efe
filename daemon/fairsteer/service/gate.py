"""Chooses the policy that a cycle steers by: the file's, or under approval the one that was approved."""

import logging
from collections.abc import Sequence
from contextlib import closing, suppress

from fairsteer.errors import FairsteerError, InputError, StoreError
from fairsteer.model.findings import Finding, Level
from fairsteer.model.text import listed, printable
from fairsteer.model.times import show_duration
from fairsteer.policy.load import load_policy
from fairsteer.policy.timeline import Decision
from fairsteer.service.standing import NO_POLICY, Standing
from fairsteer.settings.approval import Approval
from fairsteer.settings.config import Config
from fairsteer.store import approvals
from fairsteer.store.approvals import RULES, Mandate, Register, State
from fairsteer.store.database import Database, NoStoreYet

DAEMON = "daemon"
"""The one actor whose configuration sets the rules. A command can be given any configuration."""
_log = logging.getLogger("fairsteer")


def starting_policy(config: Config) -> Decision:
    """Under approval, a file that is half saved must not keep the daemon from starting."""
    if config.approval.required:
        with suppress(NoStoreYet, StoreError), closing(Database.open(config.store)) as database:
            if policy := Standing.of(config, database).policy:
                return policy
    return load_policy(config.policy)


class Gate:
    def __init__(self, config: Config, database: Database, given: Decision, actor: str) -> None:
        self._config, self._database, self._given, self._actor = config, database, given, actor
        self._steered_by = given.digest
        self.findings: list[Finding] = []
        """The warnings of the last choice."""

    def choose(self, now: int, record: bool) -> Decision:
        """Call it after reading the policies in force, or another cluster's newer one could be put back."""
        if record and self._actor == DAEMON:
            self._record_rules(now)
        standing = Standing.of(self._config, self._database)
        self.findings = [finding for finding in standing.findings(now) if finding.level == Level.WARNING]
        if not standing.guarded:
            return self._given
        if standing.policy is None:
            raise (FairsteerError if record else InputError)(f"{NO_POLICY}; {standing.first_step}")
        if self._actor == DAEMON and standing.policy.digest != self._steered_by:
            self._steered_by, staged = standing.policy.digest, standing.origin
            by = f", staged by {staged.staged_by} and approved by {staged.decided_by}" if staged else ""
            _say(logging.INFO, self._config.cluster_name, f"policy {self._steered_by} takes force{by}")
        return standing.policy

    def _record_rules(self, now: int) -> None:
        with approvals.reading(self._database) as register:
            if not self._behind(register):
                return
        in_force = Standing.of(self._config, self._database).policy
        rules, names = self._config.approval, self._config.cluster_names
        with approvals.writing(self._database) as register:
            behind, newest = self._behind(register), register.mandate(names)
            kept = newest if newest and newest.rules.required and rules.required else None
            policy = register.policy_of(kept) if kept else in_force if rules.required else None
            for name, old in behind.items():
                register.give(name, now, rules, policy, kept.change if kept else None)
                register.note([name], now, RULES, DAEMON, _told(old, rules, policy))
            if behind and not (kept and kept.rules.identity == rules.identity):
                # Under another kind of name, the one who staged a change could pass for somebody else.
                why = "`approval.identity` changed" if kept else "approval was turned off"
                supersede(register, names, now, why)
        for name, old in behind.items():
            level = logging.INFO if rules.required else logging.WARNING
            _say(level, name, f"approval {_told(old, rules, policy)}")

    def _behind(self, register: Register) -> dict[str, Mandate | None]:
        """The clusters whose record is not what the configuration and the newest approval say."""
        rules, names = self._config.approval, self._config.cluster_names
        own, newest = {name: register.mandate([name]) for name in names}, register.mandate(names)
        if not rules.required:
            return {name: old for name, old in own.items() if old and old.rules.required}
        wanted = (rules.model_dump(), newest and newest.digest)
        return {n: old for n, old in own.items() if not old or (old.rules.model_dump(), old.digest) != wanted}


def supersede(register: Register, clusters: Sequence[str], now: int, why: str) -> list[int]:
    """Ends every change that still waits, and returns their numbers."""
    waiting = register.pending(clusters, now)
    return [register.close(staged, State.SUPERSEDED, now, None, why).id for staged in waiting]


def _say(level: int, cluster: str, message: str) -> None:
    _log.log(level, "%s", printable(f"{cluster}: {message}"))


def _told(old: Mandate | None, rules: Approval, policy: Decision | None) -> str:
    if not rules.required:
        return "turned off by the configuration, so the policy file takes force unapproved"
    said = ["changed by the configuration" if old and old.rules.required else "turned on"]
    for key in ("approvers", "proposers", "sudo_accounts"):
        if names := getattr(rules, key):
            said.append(f"{key} {listed(names, len(names))}")
    said += [f"identity {rules.identity}", f"expires {show_duration(rules.expires)}"]
    return "; ".join([*said, f"policy {policy.digest} holds" if policy else NO_POLICY])
