"""Two daemons on one store, each with a state folder of its own."""

import signal

import pytest

from drills.site import CAP, PRIORITY
from drills.traps import STEPS
from drills.waiting import until

pytestmark = pytest.mark.drills


def two_daemons(site, lease):
    site.configure(standby={"lease": lease})
    leader, standby = site.steering(), site.launch(elsewhere=True)
    standby.says("standing by")
    return leader, standby


def test_one_writes_and_the_other_takes_over_when_it_is_killed_in_a_write(site):
    leader, standby = two_daemons(site, "15s")
    for _ in range(3):
        leader.writes()
    trap = site.trap(leader.desk, "after the command", PRIORITY)
    trap.wait()
    assert site.commands(standby) == []
    left = site.store.journal("status = 'intended' AND name = 'ai' AND field = 'priority'")[0]
    leader.kill()
    trap.let_go()

    standby.writes()
    assert site.store.journal(f"id = {left['id']}")[0]["status"] == "applied"
    assert site.is_set(CAP)
    site.check()


@pytest.mark.parametrize("step", STEPS)
def test_a_leader_that_stalls_in_a_write_and_wakes_after_the_takeover_writes_no_more(site, step):
    leader, standby = two_daemons(site, "8s")
    trap = site.trap(leader.desk, step, PRIORITY)
    trap.wait()
    leader.send(signal.SIGSTOP)
    trap.let_go()
    sent = site.commands(leader)
    assert site.commands(standby) == []

    for _ in range(2):  # The second has moved past whatever the leader meant to write.
        standby.writes()
    since = len(leader.log())
    leader.send(signal.SIGCONT)

    leader.says("standing by", since)
    standby.writes()
    assert site.commands(leader) == sent
    site.check()


def test_a_command_that_stalls_with_its_leader_and_lands_after_the_takeover(site):
    """As when the whole host is frozen. Slurm cannot refuse the command, so the new leader must mend it."""
    leader, standby = two_daemons(site, "8s")
    trap = site.trap(leader.desk, "in the command", PRIORITY)
    trap.wait()
    leader.send(signal.SIGSTOP)
    stale = site.store.journal("status = 'intended' AND name = 'ai' AND field = 'priority'")[0]["new_value"]
    until(lambda: site.cluster.values()[PRIORITY] > stale, "the new leader has moved on", pause=0.3)
    between_cycles = standby.desk.arm("before", "scontrol*show config")
    between_cycles.wait()
    trap.let_go()
    assert site.cluster.values()[PRIORITY] == stale
    between_cycles.let_go()
    leader.send(signal.SIGCONT)

    for _ in range(2):
        standby.writes()
    assert site.cluster.values()[PRIORITY] > stale
    assert site.store.journal(f"action = 'landed late' AND name = 'ai' AND new_value = {stale}")
    site.check()
