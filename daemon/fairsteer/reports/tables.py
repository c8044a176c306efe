"""Plain tables for a terminal or a file, and CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from fairsteer.model.text import printable


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str = "") -> str:
    """`align` has `<` or `>` for each column; by default the first is left and the others right."""
    align = align or "<" + ">" * (len(header) - 1)
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(cell_len(line[column]) for line in lines) for column in range(len(header))]

    def padded(cell: str, width: int, side: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if side == "<" else gap + cell

    return "\n".join("  ".join(map(padded, line, widths, align)).rstrip() for line in lines)


def csv_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().removesuffix("\n")


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, str):
        return ("'" if cell.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(cell)
    return cell


def percent(share: float) -> str:
    return f"{share:.1%}"


def points(gap: float) -> str:
    rounded = round(100 * gap, 1)
    return f"{rounded:+.1f}" if rounded else "0.0"
