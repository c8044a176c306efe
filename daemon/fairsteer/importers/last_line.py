"""Judges a last line that has no line end. It may have been typed so, or be what is left of a longer one."""

from collections.abc import Sequence

from fairsteer.importers.cells import BadRow, shown

_ENOUGH = 20


def check_last_cell(cell: str, earlier: Sequence[str], column: str) -> str | None:
    """Raises BadRow if the cells above it show that `cell` was cut. Gives a warning if it could have been."""
    filled = [other for other in earlier if other]
    is_start = any(other.startswith(cell) and other != cell for other in filled)
    # A value never seen before tells something only in a long column whose values repeat.
    cut = is_start and cell not in filled and len(filled) >= max(_ENOUGH, 4 * len(set(filled)))
    if "tres" in column.lower() and filled:
        # Every list that Slurm prints has the nodes, last or nearly so.
        cut |= all("node=" in other for other in filled) and "node=" not in cell
    if cut:
        raise BadRow(
            f"column {column}: {shown(cell)} seems cut short, and the file ends there without a line end."
            " Copy the file again or, if the row is whole, end it with a newline."
        )
    in_doubt = is_start or (cell.isdigit() and len(cell) < 10)
    return f"The last line has no line end. Check that its {column} is whole." if in_doubt else None
