"""The `approval` block of the configuration."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fairsteer.model.times import DAY, HOUR, show_duration
from fairsteer.settings.fields import Names, PositiveDuration, Section, lower, written
from fairsteer.settings.yamlfile import Misplaced

_LISTS = ("approvers", "proposers", "sudo_accounts")
_NOT_IN_A_NAME = set(" ,;*\"'\u2018\u2019\u201c\u201d")


class Approval(Section):
    """A new policy takes force only when one person has staged it and another has approved it."""

    required: bool = False
    """Turns it on. The daemon records this block in the store, and every command follows that record."""
    approvers: Annotated[Names, Field(max_length=1000)] = ()
    """The people who may stage, approve and reject. Nobody approves their own change."""
    proposers: Annotated[Names, Field(max_length=1000)] = ()
    """More people who may stage, but not approve."""
    expires: PositiveDuration = written("14d")
    """How long a staged change can be approved: from 1h to 365d."""
    identity: Annotated[Literal["account", "database"], BeforeValidator(lower)] = "account"
    """What those names are: accounts on the machine, or the roles by which people log in to PostgreSQL."""
    sudo_accounts: Names = ()
    """Shared accounts under which, as under root, the person is the one who ran `sudo`. List one only if
    sudo lets people run nothing but fairsteer as that account."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not HOUR <= self.expires <= 365 * DAY:
            shown = show_duration(self.expires)
            raise Misplaced(("expires",), f"{shown} is not from 1h to 365d (m is minutes); write, say, 14d")
        for key in _LISTS:
            for name in getattr(self, key):
                if not name.isprintable() or name[0] in "%@" or set(name) & _NOT_IN_A_NAME:
                    fix = "list each person by name, with commas between; groups and patterns are not read"
                    raise Misplaced((key,), f"{name!r} is not one person's name; {fix}")
        if self.approvers and "required" not in self.model_fields_set:
            raise Misplaced(("approvers",), "say whether approval is on; add `required: true` or `false`")
        if self.required and not (self.approvers and len(self.people) > 1):
            fix = "list two `approvers`, or one and somebody else under `proposers`"
            raise Misplaced(("approvers",) if self.approvers else (), f"approval takes two people; {fix}")
        if shared := [name for name in self.sudo_accounts if name in self.people]:
            fix = "list the people who use it under `approvers`, and not the account"
            raise Misplaced(("sudo_accounts",), f"{shared[0]} is shared, so it is not one person; {fix}")
        return self

    @property
    def people(self) -> list[str]:
        """All who may stage."""
        return list(dict.fromkeys([*self.approvers, *self.proposers]))
