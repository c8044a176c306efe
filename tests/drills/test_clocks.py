"""The daemon's clock jumps, or its zone changes to or from daylight saving time. The machine's stays true."""

import os
import struct
import time

import pytest

from drills.site import CAP
from drills.waiting import until
from fairsteer.testbed.programs import clock_library
from support.services import skip_if_unavailable

pytestmark = pytest.mark.drills

HOUR, WEEK = 3600, 7 * 86400
# libfaketime 0.9.10 shifts the deadline of Python's time.sleep even when told to leave that clock alone.
SLEEP = "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds) and None\n"


@pytest.mark.parametrize(("jump", "said"), [("+3h", "3h ahead of"), ("-3h", "3h behind")], ids=["on", "back"])
def test_the_clock_jumps_within_a_write_and_later_jumps_back(site, jump, said):
    offset = site.folder / "offset"

    def set_clock(to):
        offset.with_suffix(".new").write_text(f"{to}\n")
        offset.with_suffix(".new").rename(offset)

    set_clock("+0")
    with skip_if_unavailable():
        faked = {"LD_PRELOAD": str(clock_library()), "FAKETIME_TIMESTAMP_FILE": str(offset)}
    (site.folder / "sitecustomize.py").write_text(SLEEP)
    faked["PYTHONPATH"] = os.pathsep.join(filter(None, [str(site.folder), os.environ.get("PYTHONPATH")]))
    daemon = site.steering(**faked, FAKETIME_NO_CACHE="1", FAKETIME_DONT_FAKE_MONOTONIC="1")
    trap = site.trap(daemon.desk, "after the command", ("account", "ai", "priority"))
    trap.wait()
    set_clock(jump)
    trap.let_go()

    daemon.says(f"no writes, because this machine's clock is {said} Slurm's")
    written, began = site.commands(), time.monotonic()
    while time.monotonic() < began + 8:  # longer than a poll reaches back
        daemon.next_says(f"clock is {said}")
    assert site.commands() == written and site.is_set(CAP)

    set_clock("+0")
    daemon.writes()
    site.check()


def write_zone(file, at, before, after):
    """A zone file, in version 1 of RFC 8536's format, whose offset from UTC changes `at` that moment.

    Python takes all time before a file's first change for standard time, so there is one in 1970 too.
    """
    counts, changes = struct.pack(">6l", 0, 0, 0, 2, 2, 8), struct.pack(">2l2B", 0, at, 0, 1)
    kinds = struct.pack(">lBB", before, before > after, 0) + struct.pack(">lBB", after, after > before, 4)
    file.parent.mkdir(parents=True)
    file.write_bytes(b"TZif" + bytes(16) + counts + changes + kinds + b"OLD\0NEW\0")


@pytest.mark.parametrize("shift", [pytest.param(HOUR, id="begins"), pytest.param(-HOUR, id="ends")])
def test_daylight_saving_time(site, shift):
    """Slurm must agree on the time, so the change is brought to the present in a zone file."""
    began = time.monotonic()
    site.steering(TZ="UTC").stop()
    change = int(time.time() + 2 * (time.monotonic() - began) + 5)  # time enough to start
    noon = (12 - time.gmtime(change).tm_hour) * HOUR  # so that no week ends meanwhile
    zone = site.folder / "zones" / "Europe" / "Berlin"
    write_zone(zone, change, noon, noon + shift)
    site.configure(policy={"timezone": "Europe/Berlin", "period": "week"})

    daemon = site.steering(TZ=f":{zone}", PYTHONTZPATH=str(zone.parents[1]))
    assert time.time() < change
    until(lambda: time.time() > change + 3, "the change has passed")
    daemon.writes()

    lengths = "SELECT period_end - period_start AS length FROM cycles WHERE digest IS NOT NULL ORDER BY id"
    week = site.store.rows(lengths)
    assert week[-1]["length"] == WEEK - shift
    assert "no writes" not in daemon.log() and "failed" not in daemon.log()
    site.check()
