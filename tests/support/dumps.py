"""Reads accounting text the way the commands do."""

import tempfile
from pathlib import Path
from zoneinfo import ZoneInfo

from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Notes, Reading


def read_path(path, notes=None, zone="UTC", **options):
    """Strictly, unless `notes` says otherwise."""
    reading = Reading(ZoneInfo(zone), Notes(strict=True) if notes is None else notes, **options)
    return [job for table in read_tables([path], reading) for job in table]


def read_dump(content, notes=None, zone="UTC", name="jobs.sacct", **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(path, notes, zone, **options)
