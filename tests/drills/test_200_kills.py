"""SIGKILL at random moments. The longest drill, so its name makes it start first."""

import random
import time
from collections import Counter

import pytest

from drills.site import ALL_LEVERS
from drills.waiting import until

pytestmark = pytest.mark.drills

KILLS = 200


def where(site, daemon, last_cycle):
    """Where a daemon was when it died, from what it left."""
    cycles = site.store.rows(f"SELECT * FROM cycles WHERE id > {last_cycle} ORDER BY id")
    if not cycles:
        return "reading Slurm or polling" if daemon.log() else "starting"
    if not cycles[-1]["verdict"].startswith("began to write"):
        return "after a whole cycle"
    if site.store.journal(f"cycle_id = {cycles[-1]['id']} AND status = 'intended'"):
        return "between an intent and its outcome"
    return "elsewhere in a cycle's writing"


@pytest.mark.timeout(1800)
def test_killed_at_200_random_moments(site, record_property):
    """Half are timed from the start, and half from the first write, which few would otherwise reach."""
    site.configure(ALL_LEVERS)
    chance, landed = random.Random(6), Counter()
    site.steering().kill()
    for number in range(KILLS):
        if number % 50 == 0:  # The machine's speed changes.
            began, daemon = time.monotonic(), site.launch()
            until(lambda: site.commands(daemon), "it writes", pause=0.01)  # noqa: B023
            to_write = time.monotonic() - began
            daemon.says(r"cycle \d+")
            writing = time.monotonic() - began - to_write
            daemon.kill()
        last_cycle = site.store.rows("SELECT max(id) AS id FROM cycles")[0]["id"]
        daemon = site.launch()
        if number % 2:
            until(lambda: site.commands(daemon), "it writes", pause=0.01)  # noqa: B023
        time.sleep(chance.random() * (writing if number % 2 else to_write))
        daemon.kill()
        landed[where(site, daemon, last_cycle)] += 1

    record_property("kills", "\n".join(f"{count:5} kills {place}" for place, count in landed.most_common()))
    assert landed["between an intent and its outcome"] >= KILLS / 5
    assert landed["reading Slurm or polling"] >= KILLS / 10
    site.check()
