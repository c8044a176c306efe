"""Finds the header of a table below titles and pasted prompts, or else what stands in for it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.importers.cells import DELIMITERS, column_key, shown, split_quoted
from fairsteer.importers.notes import Reading
from fairsteer.importers.sacct_names import NAMES, XDMOD, full_name, parse_format

SACCT_COMMAND = (
    "TZ=UTC SLURM_TIME_FORMAT=%s sacct -a -X -D -P --noconvert -S now-365days -E now -o Cluster,JobIDRaw,"
    "JobID,Account,User,Group,Partition,QOS,Submit,Eligible,Start,End,ElapsedRaw,Suspended,State,AllocTRES,"
    "ReqTRES,TimelimitRaw,Reservation,ReservationId,Reason > jobs.sacct"
)
MAKE_A_DUMP = f"To make a file that fairsteer reads, run:\n  {SACCT_COMMAND}"
MAX_PREAMBLE = 100

_SACCT_ONLY = frozenset(
    {"jobidraw", "elapsed", "elapsedraw", "alloctres", "reqtres", "allocgres", "alloccpus", "ncpus"}
    | {"reqgres", "nnodes", "allocnodes"}
)
_KNOWN = _SACCT_ONLY | {column_key(name) for name in XDMOD} | {"runtime", "gpus"}
_OF_A_JOB = frozenset({"jobid", "jobidraw", "submit", "start", "end", "elapsed", "elapsedraw", "runtime"})
COMMAND = re.compile(r"(?:^|[\s$#%>/])sacct\s+-|^\W*\s(?:-o|--format)\b|^(?:-o|--format)\b")
"""A pasted command line, whose list of fields can look like a header."""
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\b\d{10}\b")
_XDMOD_ROW = re.compile(r"\d[^|]*\|\d[^|]*\|(?:[^|]*\|){8}\d[^|]*\|(?:[^|]*\|){4}\d+:\d+\|(?:[^|]*\|){9}")
_NAME = "|".join(sorted(NAMES, key=len, reverse=True))
_BETWEEN_NAMES = re.compile(f"(?>{_NAME})(?=(.{{1,20}}?)(?:{_NAME}))")
_DASHES = re.compile(r"-+(?: -+)+\s*")
_ESCAPES = {"\\t": "\t", "tab": "\t"}


class NoAccounting(InputError):
    """Nothing in the file looks like job records."""


class EmptyFile(NoAccounting):
    """As PBS leaves for a day on which nothing happened."""


class Header(NamedTuple):
    line: int
    """The number of the line before the first row."""
    names: tuple[str, ...]
    delimiter: str
    quoted: bool = False
    """Its names are in quotes, as a spreadsheet may write them and sacct never does."""
    spans: tuple[tuple[int, int], ...] = ()
    """Where each column begins and ends, in fixed-width output."""
    given: bool = False
    """It is not in the file, but comes from `--columns`."""

    def place(self, source: str) -> str:
        line = self.line - bool(self.spans)
        return f"{source}: --columns" if self.given else f"{source}, line {line}: the header"

    @property
    def is_neutral(self) -> bool:
        keys = {column_key(name) for name in self.names}
        if keys & {"runtime", "gpus"}:
            return "runtime" in keys or not keys & _SACCT_ONLY
        return self.delimiter in ",;\t" and "job_id" in self.names and not keys & _SACCT_ONLY

    @property
    def may_quote(self) -> bool:
        """Whether a spreadsheet could have written the table."""
        return self.delimiter in (",", ";", "\t") or (
            self.delimiter == "|" and (self.quoted or self.is_neutral)
        )

    @property
    def kind(self) -> str:
        if self.is_neutral:
            return "neutral CSV"
        return (
            "sacct, fixed width"
            if self.spans
            else "sacct, XDMoD's layout"
            if self.names is XDMOD
            else "sacct"
        )


def as_header(text: str, line: int, delimiter: str | None = None, below: str = "") -> Header | None:
    """The header that this line is, if it is one. `below` is the next line."""
    text = text.strip("\r\n\ufeff")
    if len(text) > 20_000 or _TIME.search(text) or COMMAND.search(text):
        return None
    for header in _readings(text, line, delimiter, below):
        keys = set(map(column_key, header.names))
        if len(keys & _KNOWN) >= 2 and keys & _OF_A_JOB:
            return header
    return None


def _readings(text: str, line: int, delimiter: str | None, below: str) -> list[Header]:
    if _DASHES.fullmatch(below):
        spans = tuple(dashes.span() for dashes in re.finditer("-+", below))
        names = (text[first:last].strip() for first, last in spans)
        return [Header(line + 1, tuple(map(full_name, names)), "", spans=spans)]
    own = filter(None, (delimiter, _unusual_delimiter(text)))
    return [Header(line, tuple(_names(text, d)), d, '"' in text) for d in (*own, *DELIMITERS)]


def _names(text: str, delimiter: str) -> list[str]:
    return split_quoted(text, delimiter) if delimiter in tuple(DELIMITERS) else text.split(delimiter)


def _unusual_delimiter(text: str) -> str | None:
    """What was given to sacct's `--delimiter`, if it stands between names and leaves nothing but names."""
    for between in _BETWEEN_NAMES.finditer(text[:500]):
        delimiter = between[1]
        if delimiter.strip(' "') in ("", *DELIMITERS):
            return None
        if re.fullmatch(r"(?:[A-Za-z]+\n){3,}\n?", text.replace(delimiter, "\n") + "\n"):
            return delimiter
    return None


def find_header(head: Sequence[str], source: str, reading: Reading) -> Header:
    """`head` is the first lines of a file. A header in the file wins over `reading.columns`."""
    columns = parse_format(reading.columns) if reading.columns else ()
    delimiter = _given_delimiter(reading.delimiter)
    for index, text in enumerate(head):
        continued = index > 0 and head[index - 1].rstrip().endswith("\\")
        below = head[index + 1] if index + 1 < len(head) else ""
        if not continued and (header := as_header(text, index + 1, delimiter, below)):
            return header
        if not (continued or columns or delimiter) and _is_spaced_header(text, below):
            raise InputError(
                f"{source}, line {index + 1}: only spaces divide the header, and no line of dashes shows"
                f" where its columns are. If it was made so, give --delimiter ' '. {MAKE_A_DUMP}"
            )
        if columns and (header := _under_columns(text, index, columns, delimiter)):
            return header
        if _XDMOD_ROW.match(text):
            return Header(index, XDMOD, "|")
        if _looks_like_a_job(text, delimiter):
            fault = NoAccounting if not columns and _has_other_header(text, head[:index]) else InputError
            raise fault(f"{source}, line {index + 1}: {_headless(text, columns)} {MAKE_A_DUMP}")
    if not any(text.strip() for text in head):
        raise EmptyFile(f"{source}: the file is empty. {MAKE_A_DUMP}")
    if failure := next((text for text in head if text.startswith("sacct: error:")), None):
        raise NoAccounting(
            f"{source}: it holds no jobs, but an error from sacct: {shown(failure.split(':', 2)[2].strip())}."
            f" Put that right first. {MAKE_A_DUMP}"
        )
    raise NoAccounting(
        f"{source}: no header in the first {MAX_PREAMBLE} lines. Expected the output of sacct, a PBS"
        " accounting log, an SWF trace, or a CSV with job_id,user,account,submit,runtime,timelimit,gpus."
        f" For sacct output without a header, give --columns. {MAKE_A_DUMP}"
    )


def _is_spaced_header(text: str, below: str) -> bool:
    """As after `column -t`, or where the dashes of fixed-width output were taken out."""
    is_row = _is_timed(below) and "|" not in below and len(below.split()) >= 4
    return is_row and as_header(text, 0, " ") is not None


def _given_delimiter(text: str | None) -> str | None:
    if text is not None and (not text or re.search(r'["\r\n\0]', text)):
        raise InputError(f"--delimiter: {shown(text)} cannot be a delimiter. Give what stands between cells.")
    return text and _ESCAPES.get(text.lower(), text)


def _under_columns(text: str, line: int, names: tuple[str, ...], delimiter: str | None) -> Header | None:
    """The header to assume, if this line can be the first row."""
    if not _is_timed(text):
        return None
    for candidate in (
        [delimiter] if delimiter else [*re.findall(r"^[\w+]*([^\w\s\"]{2,})", text), *DELIMITERS]
    ):
        cells = text.rstrip("\n").split(candidate)
        if len(cells) >= len(names):
            closed = len(cells) > len(names) and not cells[-1]  # sacct -p
            return Header(line, (*names, "") if closed else names, candidate, given=True)
    return None


def _headless(text: str, columns: tuple[str, ...]) -> str:
    if columns:
        return (
            f"{shown(text.strip())} looks like a job, but does not have the {len(columns)} cells that"
            " --columns names. Correct the list, or give --delimiter. Fixed-width output needs its header."
        )
    return (
        f"{shown(text.strip())} looks like a job, but no header comes before it, and it is not in XDMoD's"
        " layout. Put the header first, or name the columns with --columns, as for sacct's --format."
    )


def _has_other_header(row: str, above: Sequence[str]) -> bool:
    """Whether a line of words above it has as many cells, so that this is a table of something else."""
    return any(
        line.count(d) == row.count(d) > 3 and not re.search(r"\d\d", line)
        for line in above
        for d in DELIMITERS
    )


def _is_timed(text: str) -> bool:
    timed = re.search(r"\d{4}-\d\d-\d\d|\d{10}|Unknown|None", text)
    return bool(timed and not COMMAND.search(text) and not text.startswith("#"))


def _looks_like_a_job(text: str, delimiter: str | None) -> bool:
    if not _TIME.search(text) or not _is_timed(text) or "{" in text[:2]:
        return False
    return any(
        sum(1 for cell in text.split(d) if cell.strip('" \r\n')) >= 5 for d in (delimiter or "|", *DELIMITERS)
    )
