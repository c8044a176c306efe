"""Where approval stands: the recorded rules, the approved policy, and how the files differ from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from fairsteer.errors import InputError
from fairsteer.model.findings import Finding, Level
from fairsteer.model.text import counted, listed
from fairsteer.policy.load import load_policy
from fairsteer.policy.timeline import Decision
from fairsteer.settings.config import Config
from fairsteer.store import approvals
from fairsteer.store.approvals import Mandate, Staged
from fairsteer.store.database import Database
from fairsteer.store.pool import Pool
from fairsteer.store.store import Store

NO_POLICY = "no policy has been approved yet"
TELL_DAEMON = "start the daemon or send it SIGHUP, and its next cycle records the `approval` block"


@dataclass(frozen=True)
class Standing:
    config: Config
    database: Database
    mandate: Mandate | None
    """None unless the store has approval on."""

    @classmethod
    def of(cls, config: Config, database: Database) -> Self:
        with approvals.reading(database) as register:
            mandate = register.mandate(config.cluster_names)
        return cls(config, database, mandate if mandate and mandate.rules.required else None)

    @property
    def guarded(self) -> bool:
        """Whether the file is kept from taking force, by the store's word or by the configuration's."""
        return bool(self.mandate) or self.config.approval.required

    @cached_property
    def policy(self) -> Decision | None:
        """The approved one. Until the daemon has recorded the rules, the one in force."""
        if self.mandate:
            with approvals.reading(self.database) as register:
                return register.policy_of(self.mandate)
        decisions = Pool([Store(self.database, name) for name in self.config.cluster_names]).decisions()
        return decisions[-1][1] if decisions else None

    @property
    def first_step(self) -> str:
        stage = "run `fairsteer policy stage --reason TEXT`, and have a second person approve it"
        return stage if self.mandate else f"{TELL_DAEMON}. Then {stage}"

    @cached_property
    def _file(self) -> Decision | InputError:
        try:
            return load_policy(self.config.policy)
        except InputError as error:
            return error

    def pending(self, now: int) -> list[Staged]:
        with approvals.reading(self.database) as register:
            return register.pending(self.config.cluster_names, now)

    def findings(self, now: int) -> Iterator[Finding]:
        if not self.guarded:
            return
        rules = self.config.approval
        if rules.identity == "database" and not approvals.has_roles(self.database):
            said = "nobody can stage or approve a policy, as `approval.identity` is `database` on SQLite"
            yield Finding(Level.WARNING, "approval-identity", said, "set it to `account`")
        if not self.mandate or self.mandate.rules.model_dump() != rules.model_dump():
            said = "the `approval` block is not the one that the daemon has recorded in the store"
            yield Finding(Level.WARNING, "approval-rules", said, TELL_DAEMON)
        if self.policy:
            yield self._about_file(self.policy, now)
        else:
            yield Finding(Level.BROKEN, "policy", NO_POLICY, self.first_step)

    def _about_file(self, policy: Decision, now: int) -> Finding:
        file, name = self._file, self.config.policy.name
        if isinstance(file, InputError):
            fault = "; ".join(str(file).splitlines())
            said = f"{name} cannot be read, and policy {policy.digest} holds: {fault}"
            return Finding(Level.WARNING, "policy-differs", said, "correct the file, or put the old one back")
        if file.digest == policy.digest:
            return Finding(Level.OK, "policy", f"{name} is the approved policy, {policy.digest}")
        said = (
            f"{name} (version {file.digest}) differs from the approved policy, {policy.digest}, which holds"
        )
        if waiting := [staged.id for staged in self.pending(now) if staged.digest == file.digest]:
            fix = f"it is staged, and waits for a second person: `fairsteer policy show {waiting[0]}`"
        else:
            origin = self.origin
            back = f" (`fairsteer policy show {origin.id} --whole`)" if origin else ""
            fix = f"stage it with `fairsteer policy stage --reason TEXT`, or put the approved one back{back}"
        return Finding(Level.WARNING, "policy-differs", said, fix)

    @property
    def origin(self) -> Staged | None:
        """The change by which the policy was approved."""
        if not (self.mandate and self.mandate.change):
            return None
        with approvals.reading(self.database) as register:
            return next(iter(register.changes(self.config.cluster_names, id=self.mandate.change)), None)

    def summary(self, now: int) -> tuple[str, dict[str, Any] | None]:
        """For `status`, as a line and as JSON. It reads the file now, where a cycle's findings may be old."""
        if not self.guarded:
            return "", None
        digest, waiting = self.policy and self.policy.digest, [staged.id for staged in self.pending(now)]
        differs = isinstance(self._file, InputError) or self._file.digest != digest
        said = ["required", f"policy {digest} holds" if digest else NO_POLICY]
        if digest and differs:
            said.append(f"{self.config.policy.name} differs from it")
        if waiting:
            said.append(f"{counted(len(waiting), 'change')} pending ({listed(waiting)})")
        return "; ".join(said), {"policy": digest, "file_differs": differs, "pending": waiting}
