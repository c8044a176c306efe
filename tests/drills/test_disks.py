"""A full disk, under the store and under the daemon's own folder."""

import os
from contextlib import ExitStack, closing

import pytest

from drills.disks import Disk
from drills.site import CAP, Tables
from drills.waiting import until
from fairsteer.testbed.processes import as_nobody
from support.services import skip_if_unavailable

pytestmark = pytest.mark.drills


@pytest.fixture
def disk():
    with ExitStack() as stack:

        def mount(size, **owner):
            with skip_if_unavailable():
                return stack.enter_context(closing(Disk(size, **owner)))

        yield mount


@pytest.fixture
def disk_of_the_store(site, server, disk):
    """The database is moved there whole. With its log on a full disk PostgreSQL stops, as in the outages."""
    small, database = disk("48m", **(as_nobody() if os.geteuid() == 0 else {})), site.store.url.split("/")[-1]
    outside = Tables(server.url("postgres"))
    outside.execute(f"CREATE TABLESPACE small LOCATION '{small.path}'")
    outside.execute(f"ALTER DATABASE {database} SET TABLESPACE small")
    yield small
    small.free()
    server.drop_database(database)
    outside.execute("DROP TABLESPACE small")


def test_the_disk_under_the_store_fills(site, disk_of_the_store):
    """Each table fails when its last page is full, so some statements still succeed."""
    daemon = site.steering()
    disk_of_the_store.fill()
    for _ in range(4):
        daemon.next_says("No space left on device")
    assert site.is_set(CAP)

    disk_of_the_store.free()
    daemon.writes()
    site.check()


def test_the_disk_under_the_daemons_own_folder_fills(disk, site):
    small = disk("1m")
    site.configure(state_dir=str(small.path / "state"))
    daemon = site.steering()
    assert list((small.path / "state").iterdir())
    small.fill()
    daemon.says("No space left on device")
    daemon.next_says(r"cycle ")
    written = site.commands()
    for _ in range(2):
        daemon.next_says(r"cycle ")
    assert site.commands() == written, "a value was written of which this host has no copy"

    small.free()
    daemon.writes()
    until(lambda: site.is_set(CAP), "the cap is in force")
    site.check()
