"""SIGKILL at each step of a write."""

import pytest

from drills.audit import knob_of
from drills.site import ALL_LEVERS, CAP, LEVERS, PARTITION, PRIORITY, SITE_FACTOR
from drills.traps import STEPS
from drills.waiting import until

pytestmark = pytest.mark.drills

# Whether the intent is in the journal, and whether the value is in Slurm.
LEFT = dict(
    zip(STEPS, [(False, False), (True, False), (True, False), (True, True), (True, True)], strict=True)
)


def is_about(entry, knob):
    return knob_of(entry) == (knob[0], knob[1] or entry["name"], knob[2])


def kill_at(site, step, knob):
    """Starts a daemon, kills it in its first write of `knob`, and makes sure of what that left."""
    earlier = {entry["id"] for entry in site.store.journal()}
    trap = site.trap(site.desk(), step, knob)
    daemon = site.launch()
    trap.wait()
    daemon.kill()
    trap.kill()
    trap.let_go()
    trap.disarm()
    now = site.cluster.values()
    left = [
        e for e in site.store.journal("status = 'intended'") if e["id"] not in earlier and is_about(e, knob)
    ]
    journalled, landed = LEFT[step]
    assert bool(left) == journalled
    if left and (knob is not SITE_FACTOR or knob_of(left[0]) in now):  # A job that has started is not shown.
        assert now[knob_of(left[0])] == left[0]["new_value" if landed else "old_value"]
    return left


def make_store(site):
    assert site.fairsteer("plan").code == 0


@pytest.mark.parametrize(
    ("knob", "levers"),
    [
        pytest.param(CAP, LEVERS, id="cap", marks=pytest.mark.quick),
        pytest.param(PRIORITY, LEVERS, id="priority"),
        pytest.param(PARTITION, ALL_LEVERS, id="partition"),
        pytest.param(SITE_FACTOR, ALL_LEVERS, id="site factor"),
    ],
)
def test_killed_at_each_step_of_a_write_in_turn(site, knob, levers):
    """Each daemon finds what the one before it left, and settles it before it writes."""
    site.configure(levers)
    make_store(site)
    left = {step: kill_at(site, step, knob) for step in STEPS}
    site.launch().writes()

    outcomes = {entry["id"]: entry["status"] for entry in site.store.journal()}
    if knob is not SITE_FACTOR:  # A job may start before anybody looks.
        assert [outcomes[left[step][0]["id"]] for step in STEPS[1:]] == ["failed"] * 2 + ["applied"] * 2
    site.check()


@pytest.mark.parametrize("step", STEPS)
def test_release_straight_after_a_kill_in_the_first_write_of_a_cap(site, step):
    """No daemon comes back, and the site's own value is known only from that one intent."""
    make_store(site)
    kill_at(site, step, CAP)

    assert site.fairsteer("release").code == 0
    assert site.unrestored() == []
    assert site.fairsteer("resume").code == 0
    site.steering()
    site.check()


def test_a_command_that_outlives_its_daemon_and_lands_after_it_was_given_up(site):
    daemon = site.steering()
    trap = site.trap(daemon.desk, "in the command", PRIORITY)
    trap.wait()
    daemon.kill()
    (entry,) = (e for e in site.store.journal("status = 'intended'") if is_about(e, PRIORITY))
    assert site.fairsteer("pause").code == 0
    successor = site.launch()
    successor.says("paused")
    assert site.store.journal(f"id = {entry['id']}")[0]["status"] == "failed"

    trap.let_go()

    assert site.cluster.values()[PRIORITY] == entry["new_value"]
    until(lambda: site.store.journal(f"id = {entry['id']} AND status = 'applied'"), "it is recognised")
    assert site.fairsteer("resume").code == 0
    successor.writes()
    site.check()
