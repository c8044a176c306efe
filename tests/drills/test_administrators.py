"""People at work beside the daemon: on its accounts, on its values and on its policy file."""

import signal
import time

import pytest

from drills.site import CAP, PRIORITY
from drills.waiting import until

pytestmark = pytest.mark.drills

GEO = ("account", "geo", "priority")


@pytest.mark.parametrize("when", ["while polling", "in the command"])
def test_an_account_is_deleted_in_mid_cycle(site, when):
    daemon = site.steering()
    assert site.is_set(GEO)
    trap = (
        daemon.desk.arm("before", "sacct *") if when == "while polling" else site.trap(daemon.desk, when, GEO)
    )
    trap.wait()
    site.cluster.run("sacctmgr", "-i", "delete", "account", "geo")
    assert GEO not in site.cluster.values()
    trap.let_go()

    until(lambda: site.store.journal("name = 'geo' AND status = 'skipped'"), "the write is given up")
    daemon.writes()
    assert "account geo no longer exists" in site.check(undo=lambda: site.cluster.add_account("geo"))


def test_an_account_is_moved_in_mid_cycle_below_one_with_a_priority_of_its_own(site):
    daemon = site.steering()
    trap = site.trap(daemon.desk, "in the command", ("account", "bio", "priority"))
    trap.wait()
    site.cluster.edit("bio", "parent=north")
    trap.let_go()

    daemon.writes()
    until(
        lambda: site.store.rows("SELECT 1 FROM accounts WHERE name = 'bio' AND parent = 'north'"),
        "it is seen",
    )
    assert site.is_set(CAP)
    site.check(undo=lambda: site.cluster.edit("bio", "parent=root"))


@pytest.mark.parametrize("when", ["while polling", "after the intent", "after the command"])
def test_an_administrator_edits_the_same_value(site, when):
    daemon = site.steering()
    trap = (
        daemon.desk.arm("before", "sacct *")
        if when == "while polling"
        else site.trap(daemon.desk, when, PRIORITY)
    )
    trap.wait()
    site.cluster.edit("ai", "priority=42")
    if when == "after the intent":
        time.sleep(2)  # A value that is set within two seconds of the write is written over.
    trap.let_go()

    daemon.says("ai priority was changed by hand")
    daemon.writes()
    last = site.store.journal("action = 'steer' AND name = 'ai' AND field = 'priority'")[-1]
    assert last["status"] == ("failed" if when == "after the command" else "skipped")
    assert "account ai priority was set to 42 by hand" in site.check(by_hand={PRIORITY: 42})


def digests(site):
    return {row["digest"] for row in site.store.rows("SELECT digest FROM policies")}


def test_a_half_saved_policy_is_refused_wherever_it_is_cut(site):
    daemon = site.steering()
    whole, before = site.policy.read_text(), digests(site)
    cuts = {
        "empty": "",
        "within a key": whole[: whole.index("share: 30") + 3],
        "before a value": whole[: whole.index("share: 30") + 6],
        "within a domain": whole[: whole.index("accounts:\n    - mat")],
        "within a name": whole[: whole.index("- mat") + 4],
        "between two domains": whole[: whole.index("  bio:")],
        "padded with zeros": whole[:100] + "\0" * 100,
    }
    for where, text in cuts.items():
        since = len(daemon.log())
        site.policy.write_text(text)
        daemon.send(signal.SIGHUP)
        assert "refused" in daemon.says("reload refused|reloaded", since), where
    daemon.writes()
    assert digests(site) == before

    daemon.kill()
    late = site.launch()
    until(lambda: late.status() is not None, "it refuses to start")
    assert (late.status(), "policy.yaml" in late.log()) == (2, True)
    assert site.commands(late) == []
    assert site.fairsteer("release").code == 0
    assert site.unrestored() == []

    site.policy.write_text(whole)
    assert site.fairsteer("resume").code == 0
    site.steering()
    site.check()


def test_a_half_saved_policy_that_is_valid_takes_two_reloads_and_can_be_taken_back(site):
    daemon = site.steering()
    whole, before = site.policy.read_text(), digests(site)
    site.policy.write_text(whole[: whole.index("  bio:")])
    for _ in range(2):
        daemon.writes()
    assert digests(site) == before and site.is_set(CAP)

    daemon.send(signal.SIGHUP)
    daemon.says("reload refused.*half saved")
    daemon.send(signal.SIGHUP)
    until(lambda: not site.is_set(CAP), "the cap of the domain that is missing is handed back")
    site.policy.write_text(whole)
    daemon.send(signal.SIGHUP)
    until(lambda: site.is_set(CAP), "the whole policy is back in force")
    site.check()
