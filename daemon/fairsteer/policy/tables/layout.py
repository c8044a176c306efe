"""What the tables have in common: headings, a column of domains, and rows that hold no data."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairsteer.model.text import listed
from fairsteer.policy.tables.names import DomainNames, plain
from fairsteer.policy.tables.settings import TableFile
from fairsteer.sheets import HeaderScore, Row, Sheet, read_sheets

_USUAL = {
    "domain": (
        "((research|science|scientific) )?domains?( name)?",
        "((research|science|subject) )?(area|field|discipline)|field of (science|research)",
        "faculty|school|college|department|dept|division|institute",
    ),
    "account": (
        "((slurm|pbs|charge|project) )?accounts?( (name|id|code|no|number)s?)?|acct",
        "allocation (name|id|code)",
    ),
    "project": ("pbs projects?|projects? (id|code|no|number)s?", "projects?( name)?"),
    "group": ("(unix|linux|posix) groups?( name)?", "groups?( name)?"),
    "queue": ("((slurm|pbs) )?(queue|partition)s?( name)?",),
    "amount": (
        "((total|research) )*investments?",
        "((total|grant|award|awarded|research) )*(amount|funding|value|income|expenditures?|spend(ing)?)"
        "( awarded)?",
    ),
    "year": ("((fiscal|financial|academic|award|budget) )?year|fy", "((award|start) )?date|awarded"),
    "priority": ("((policy|strategic) )?priority( (score|weight))?",),
    "currency": ("currency",),
}
"""For each column, the headings that it usually has. One in an earlier group beats one in a later."""
_UNITS = re.compile(r"\([^()]*\)|\[[^][]*]|\b(in )?[km]?(usd|eur|gbp|chf)\b|\b[km][$€£]|[$€£][km]\b", re.I)
_TOTAL = "((grand|sub) ?)?totals?|sum|summe|gesamt|gesamtsumme|zwischensumme"
_LABEL = re.compile(rf"(?:{_TOTAL})(?: (?:for |of )?(?P<after>.+))?|(?P<before>.+) (?:{_TOTAL})")
_HINT = re.compile("total|sum|gesamt", re.I)
_RULE = re.compile(r"[-=:+]{3,}")


@dataclass
class Contribution:
    """What a table gave a policy."""

    setting: str
    file: str
    sheets: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """The heading that was read for each purpose."""
    rows: int = 0
    """How many were used."""
    skipped: dict[str, list[str]] = field(default_factory=dict)
    """For each reason, the rows that were not."""
    domains: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each domain, how many names of each kind it got, or its figure for each year."""
    warnings: list[str] = field(default_factory=list)

    def skip(self, reason: str, sheet: Sheet, row: Row) -> None:
        self.skipped.setdefault(reason, []).append(f"{sheet.name} {sheet.spot(row)}".strip())


def heading(text: str) -> str:
    """Without units and remarks in brackets."""
    return plain(_UNITS.sub(" ", text[:200]))


def columns_for(purpose: str, texts: Sequence[str], given: str | None = None) -> list[int]:
    """The columns that have the `given` heading, or else the best of the usual ones."""
    filled = [(column, text[:200]) for column, text in enumerate(texts) if text]
    if given:
        exact = [column for column, text in filled if plain(text) == plain(given)]
        return exact or [column for column, text in filled if heading(text) == plain(given)]
    found = ([c for c, text in filled if re.fullmatch(usual, heading(text))] for usual in _USUAL[purpose])
    return next(filter(None, found), [])


def one_column(sheet: Sheet, header: Row, purpose: str, given: str | None) -> int | None:
    found = columns_for(purpose, header.texts, given)
    if len(found) > 1:
        headings = listed(repr(header.at(column).text[:80]) for column in found)
        fix = f"name one under `columns`, as in `{{{purpose}: HEADING}}`, or rename the others"
        raise sheet.fault(header, None, f"{headings} could each be the {purpose}; {fix}")
    if given and not found:
        headings = listed((repr(cell.text[:80]) for cell in header.cells.values()), 20)
        raise sheet.fault(header, None, f"no column is headed {given!r}; write one of {headings}")
    return found[0] if found else None


@dataclass(frozen=True)
class Body:
    """The rows below a header."""

    sheet: Sheet
    domain: int
    values: Collection[int]
    """The other columns that are read."""
    settings: TableFile
    names: DomainNames
    report: Contribution

    def entries(self, rows: Sequence[Row]) -> Iterator[tuple[Row, str]]:
        """Each row that holds data, with its domain."""
        header, above = self.sheet.rows[0], ""
        ignored = set(map(plain, self.settings.ignore))
        for row in rows:
            if reason := self._not_data(row, header, ignored):
                self.report.skip(reason, self.sheet, row)
                if reason == "note" and self.domain in row.cells:
                    above = ""
                continue
            self._check_width(row, header)
            text = self.sheet.cell(row, self.domain).text or (above if self.settings.fill_down else "")
            above = text
            if not any(column in row.cells for column in self.values):
                if re.search(r"\S[;|\t,]\S", text) and plain(text) not in ignored:
                    self._find(row, text)  # A whole line with another delimiter is no blank row.
                self.report.skip("blank", self.sheet, row)
            elif text and plain(text) in ignored:
                self.report.skip("ignored", self.sheet, row)
            elif (domain := self._find(row, text)) is None:
                self.report.skip("for another date's domain", self.sheet, row)
            else:
                yield row, domain

    def _find(self, row: Row, text: str) -> str | None:
        if not text:
            value = next(row.cells[column].text for column in self.values if column in row.cells)
            fix = "fill it in, or if a blank means the domain above, set `fill_down: true`"
            raise self.sheet.fault(row, self.domain, f"{value[:80]!r} has no domain; {fix}")
        try:
            return self.names.find(text)
        except ValueError as error:
            raise self.sheet.fault(row, self.domain, str(error)) from None

    def _not_data(self, row: Row, header: Row, ignored: Collection[str]) -> str:
        texts = [cell.text for cell in row.cells.values()]
        domain = row.at(self.domain).text
        is_known = self.names.knows(domain) or plain(domain) in ignored
        if any(_HINT.search(text) for text in texts) and self._is_total(row, is_known):
            return "total"
        if (
            row.at(0).text.startswith(("#", "```"))
            and not (row.at(0).is_broken and len(texts) > 1)
            and self._is_comment(row, is_known)
        ):
            return "note"
        if is_known:
            return ""
        if all(plain(row.at(c).text) == plain(header.at(c).text) for c in (self.domain, *self.values)):
            return "header"
        is_prose = len(texts) == 1 and min(row.cells) in (0, self.domain) and _is_prose(texts[0])
        return "note" if is_prose or all(map(_RULE.fullmatch, texts)) else ""

    def _is_comment(self, row: Row, is_known: bool) -> bool:
        """In a column that is not read, `#12` numbers a row."""
        return self.domain == 0 or 0 in self.values or not is_known

    def _is_total(self, row: Row, is_known: bool) -> bool:
        """Beside a domain's name the label must be plain, since a grant may be for a total synthesis."""
        for column, cell in row.cells.items():
            label = _LABEL.fullmatch(plain(cell.text[:200]))
            if not label or (column == self.domain and is_known):
                continue
            rest = label["after"] or label["before"]
            is_name = column in self.values and " " not in cell.text and cell.text.islower()
            # Sum is a surname too.
            is_name |= is_known and label[0] == "sum" and column not in self.values and self._has_words(row)
            if (self.names.knows(rest) if rest else True) and not is_name:
                return True
            if column == self.domain or (len(row.cells) == 1 and not is_name):
                return not rest or bool(re.match(r"all\b|\d|\w+s$", rest))
        return False

    def _has_words(self, row: Row) -> bool:
        """Beyond a domain and a label."""
        return sum(bool(re.search(r"[^\W\d]{2}", cell.text)) for cell in row.cells.values()) > 2

    def _check_width(self, row: Row, header: Row) -> None:
        if header.width and (last := max(row.cells)) >= header.width:
            fix = "put quotes round a value that holds the delimiter, or give the column a heading"
            raise self.sheet.fault(row, last, f"{row.at(last).text[:80]!r} is past the last heading; {fix}")


def _is_prose(text: str) -> bool:
    """Words with only spaces between them, a label such as `Notes:`, or a shell's prompt."""
    return bool(re.search(r"[^\s,;|] +[^\s,;|]|[$>:]$", text))


class Reader:
    """Reads each table once, however many dated versions of a policy name it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[str, list[Sheet]] = {}

    def __call__(self, settings: TableFile, score: HeaderScore | None, no_header: str) -> list[Sheet]:
        key = settings.model_dump_json(include={"file", "sheet", "columns"})
        if key not in self._read:
            # An absolute path, since `-` would otherwise stand for standard input.
            path = self.folder / settings.file
            path = path.absolute() if str(path) == "-" else path
            self._read[key] = read_sheets(path, settings.sheet, score, no_header)
        return self._read[key]
