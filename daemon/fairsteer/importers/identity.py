"""Notices Slurm dumps that identify their records differently, since their overlap counts twice."""

from collections.abc import Collection

from fairsteer.importers.notes import Reading

KEY_COLUMNS = ("Cluster", "JobIDRaw", "Submit")


def compare_keys(columns: Collection[str], source: str, reading: Reading) -> None:
    """`columns` are those of `KEY_COLUMNS` that a dump has. The first dump of a reading sets the standard."""
    first, its_columns = reading.memory.setdefault(__name__, (source, columns))
    if differing := [name for name in KEY_COLUMNS if (name in columns) != (name in its_columns)]:
        both = "its dumps" if first == source else f"this file and {first}"
        reading.notes.warn(
            source,
            f"Only one of {both} has {' or '.join(differing)}, so a job that is in both may count twice."
            " Make the dumps with the same columns.",
        )
