"""What fits the first page. Heights are estimates in CSS pixels, as printed on Letter, the shorter paper."""

import math
from collections.abc import Sequence

from rich.cells import cell_len

from fairsteer.reports.model import DomainReport
from fairsteer.reports.pages.cells import Subject

_PAGE = 940
_LEAST = 3
"""So many domains are shown whether or not they fit."""
_LINE, _ROW, _MORE_ROW = 17, 19, 14
_TITLE, _POINTER, _REVISED, _FACTS, _TWO_HEADS, _OUTLOOK_HEAD = 68, 30, 34, 58, 180, 54


def shown_first(subject: Subject) -> list[DomainReport]:
    """Every domain if they fit, else those with the largest gaps."""
    domains = subject.domains
    if len(domains) <= _LEAST + 1 or _height(subject, domains) <= _PAGE:
        return domains
    ranked = sorted(domains, key=lambda d: (-abs(d.demand_gap) - abs(d.scheduling_gap), -d.target_share))
    count = _LEAST
    # The rest are at least two, as a sum of one would only hide its name.
    while count < len(ranked) - 2 and room_for_facts(subject, ranked[: count + 1]):
        count += 1
    return ranked[:count]


def room_for_facts(subject: Subject, shown: Sequence[DomainReport]) -> bool:
    """The large figures repeat the verdict, so they give way where that lets every domain in."""
    return _height(subject, shown) + _FACTS <= _PAGE


def _height(subject: Subject, shown: Sequence[DomainReport]) -> float:
    report = subject.report
    tables = 3 if report.outlook else 2
    verdict = sum(_LINE * _lines(sentence, 112) + 1 for sentence in report.verdict[1:])
    verdict += sum(_ROW * _lines(sentence, 92) for sentence in report.verdict[:1])
    rows = sum(_ROW + _MORE_ROW * (_lines(domain.name, 43) - 1) for domain in shown)
    rest = _ROW if len(shown) < len(subject.domains) else 0
    heads = _TWO_HEADS + _OUTLOOK_HEAD * bool(report.outlook) + _REVISED * bool(report.revisions)
    return _TITLE + _POINTER + verdict + heads + tables * (rows + rest)


def _lines(text: str, letters: int) -> int:
    return max(1, math.ceil(cell_len(text) / letters))
