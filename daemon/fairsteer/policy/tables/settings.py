"""The blocks of a policy that name a table and say how to read it."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from fairsteer.settings.fields import Name, Phrases, Section, Years, lower


class TableFile(Section):
    file: str
    """A CSV or XLSX file, relative to the policy."""
    sheet: Phrases = ()
    """The sheets to read. Needed if several hold such a table."""
    aliases: dict[Name, Name] = {}
    """What the table calls a domain, and the policy's name for it."""
    ignore: Phrases = ()
    """Domains in the table whose rows are left out."""
    fill_down: bool = False
    """A blank domain means the one above, as when merged cells are saved as CSV."""


class MapColumns(Section):
    """Headings, where the usual ones do not fit."""

    domain: Name | None = None
    """The column of domains."""
    account: Name | None = None
    """The column of accounts."""
    project: Name | None = None
    """The column of PBS projects."""
    group: Name | None = None
    """The column of Unix groups."""
    queue: Name | None = None
    """The column of queues or partitions."""


class AccountMap(TableFile):
    columns: MapColumns = MapColumns()


class InvestmentColumns(Section):
    """Headings, where the usual ones do not fit."""

    domain: Name | None = None
    """The column of domains."""
    amount: Phrases = ()
    """The column of amounts, or several that each have a year in their heading."""
    year: Name | None = None
    """The column of years or dates."""
    priority: Name | None = None
    """The column of priorities."""


class InvestmentTable(TableFile):
    columns: InvestmentColumns = InvestmentColumns()
    years: Years = ()
    """The years whose mean is taken. Empty means the table's latest year and the two before it."""
    decimal: Annotated[Literal["point", "comma"], BeforeValidator(lower)] | None = None
    """The decimal mark. Needed if no figure shows whether `1,200` is over a thousand."""


class Xdmod(Section):
    """Open XDMoD's hierarchy. A group belongs to the nearest item above it that is a domain."""

    hierarchy: str
    """The file of items, relative to the policy."""
    group_to_hierarchy: str
    """The file that gives each group its item."""
    match: Annotated[Literal["group", "account", "project"], BeforeValidator(lower)] = "group"
    """What XDMoD's groups are: Unix groups, or what the site's `pi_column` names."""
    aliases: dict[Name, Name] = {}
    """An item's abbreviation or full name, and the policy's name for it."""
