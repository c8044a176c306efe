"""Caps are lifted and priorities given back when fairsteer cannot steer."""

import pytest

from drills.site import ALL_LEVERS, CAP, PRIORITY
from drills.waiting import until

pytestmark = pytest.mark.drills

SOON = {"failsafe": {"after": "20s"}}


def capping(site):
    daemon = site.steering()
    until(site.cluster.held_back_by_a_cap, "a job waits at the cap", pause=0.3)
    return daemon


def is_neutral(site):
    return site.unrestored() == []


def steers_again(site, daemon):
    daemon.writes()
    assert site.is_set(CAP)
    assert site.store.journal(
        "action = 'failsafe' AND name = 'bio' AND field = 'gpu_cap' AND status = 'applied'"
    )
    site.check()


def test_data_that_stays_stale(site):
    """sacct fails, as when its query is refused, while the rest of Slurm works."""
    site.configure(ALL_LEVERS, **SOON)
    daemon, sacct = capping(site), site.folder / "bin" / "sacct"
    wrapper = sacct.readlink()
    (site.folder / "broken").write_text(
        "#!/bin/sh\necho 'sacct: error: Too wide of a date range' >&2\nexit 1\n"
    )
    (site.folder / "broken").chmod(0o755)
    (site.folder / "broken").rename(sacct)
    daemon.says("Too wide of a date range")

    until(lambda: is_neutral(site), "the site's own values are back", pause=0.5)
    assert site.fairsteer("status").code == 1

    (site.folder / "mended").symlink_to(wrapper)
    (site.folder / "mended").rename(sacct)
    steers_again(site, daemon)


@pytest.mark.parametrize("how", ["down", "hung"])
def test_a_store_that_stays_away(site, outage, how):
    site.configure(ALL_LEVERS, standby={"lease": "8s"}, **SOON)
    daemon = capping(site)
    with outage("postgresql", how):
        until(lambda: is_neutral(site), "the site's own values are back", pause=0.5)
    steers_again(site, daemon)


@pytest.mark.quick
def test_the_command_with_the_daemon_killed_in_a_write_and_the_store_down(site, outage):
    daemon = site.steering()
    trap = site.trap(daemon.desk, "after the command", PRIORITY)
    trap.wait()
    daemon.kill()
    trap.let_go()

    with outage("postgresql", "down"):
        assert site.is_set(CAP)
        assert site.fairsteer("release").code == 1
        done = site.fairsteer("failsafe")
        assert done.code == 0, done
        assert site.unrestored() == []
    steers_again(site, site.launch())
