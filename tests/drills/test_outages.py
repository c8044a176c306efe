"""slurmdbd, slurmctld and PostgreSQL, each lost in the middle of a write."""

import time

import pytest

from drills.site import ALL_LEVERS, CAP, LEVERS, PARTITION, PRIORITY
from drills.waiting import until

pytestmark = pytest.mark.drills

# The write that each is lost in, and its step.
MOMENTS = {
    "slurmdbd": ("in the command", PRIORITY),
    "slurmctld": ("in the command", PARTITION),
    "postgresql": ("after the command", PRIORITY),
}
LONGER_THAN_THE_OVERLAP = 8


def caught_writing(site, service, timeout="60s"):
    site.configure(ALL_LEVERS if service == "slurmctld" else LEVERS, timeout, standby={"lease": "15s"})
    daemon = site.steering()
    trap = site.trap(daemon.desk, *MOMENTS[service])
    trap.wait()
    assert site.store.journal("status = 'intended'")
    return daemon, trap


@pytest.mark.parametrize("how", ["down", "hung"])
@pytest.mark.parametrize("service", MOMENTS)
def test_a_service_is_lost_and_comes_back(site, outage, service, how):
    daemon, trap = caught_writing(site, service, "60s" if service == "postgresql" else "8s")
    with outage(service, how):
        since, began, accepted = len(daemon.log()), time.monotonic(), len(site.users.accepted)
        trap.let_go()
        daemon.says("WARNING .*(cannot be used|failed|no answer|did not take|not answer)", since)
        written = site.commands()
        time.sleep(max(2, began + LONGER_THAN_THE_OVERLAP - time.monotonic()))
        assert site.commands() == written
        if service != "slurmctld":
            until(lambda: len(site.users.accepted) > accepted, "Slurm takes a job meanwhile")
        if service == "slurmdbd":
            until(site.cluster.backlog, "records wait in slurmctld")

    daemon.writes()
    assert site.is_set(CAP)
    site.check()


@pytest.mark.parametrize("service", MOMENTS)
def test_a_service_restarts_within_one_write(site, outage, service):
    daemon, trap = caught_writing(site, service)
    with outage(service, "down"):
        pass
    trap.let_go()

    daemon.writes()
    if service == "slurmctld":
        until(lambda: site.store.journal("action = 'reset'"), "the partitions are seen to be reset")
    site.check()


@pytest.mark.quick
def test_reconfigure_before_a_write_and_just_after_one(site):
    site.configure(ALL_LEVERS)
    daemon = site.steering()
    for step in ("in the command", "after the command"):
        resets = len(site.store.journal("action = 'reset'"))
        trap = site.trap(daemon.desk, step, PARTITION)
        trap.wait()
        assert site.is_set(PARTITION)
        site.cluster.run("scontrol", "reconfigure")
        until(lambda: not site.is_set(PARTITION), "Slurm has reset the partition")
        trap.let_go()
        until(lambda: len(site.store.journal("action = 'reset'")) > resets, "the reset is noted")  # noqa: B023
        daemon.writes()
        assert site.is_set(PARTITION)
    site.check()
