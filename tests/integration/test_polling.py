"""What the daemon stores of a real Slurm's accounting."""

import time

import pytest
import sqlalchemy

from fairsteer.model.times import HOUR
from support import cli
from support.sites import with_epochs, write_site

pytestmark = [pytest.mark.slurm, pytest.mark.postgres]


@pytest.fixture
def site(start_slurm, tmp_path, postgres_url):
    slurm = start_slurm()
    yield slurm, write_site(tmp_path, slurm, [], mode="shadow", store=postgres_url)
    slurm.down()


def polled(config, *options):
    cli.text("plan", "--config", config)
    usage = cli.data("usage", "--config", config, *options)
    return {row["name"]: (row["jobs"], round(row["hours"] * HOUR)) for row in usage["rows"]}


def state(slurm, job):
    return slurm.run("squeue", "-h", "-j", job, "-t", "all", "-o", "%T").strip()


def runs_for_a_while(slurm, job):
    cli.wait_for(lambda: state(slurm, job) == "RUNNING")
    time.sleep(2)


def settled(slurm):
    accounted = slurm.run("sacct", "-aXDPn", "-o", "End")
    return (
        not slurm.run("squeue", "-h") and "Unknown" not in accounted and "queue size: 0" in slurm.run("sdiag")
    )


def sreport(slurm, start):
    """sreport reads hourly sums, so the hours that the test ran in are summed ahead of time."""
    first, last = start // HOUR * HOUR, (int(time.time()) // HOUR + 1) * HOUR
    slurm.run("sacctmgr", "-i", "rollup", f"uts{first}", f"uts{last}")
    options = ("-T", "gres/gpu", "-t", "seconds", "-nP", "cluster", "AccountUtilizationByUser")
    rows = slurm.run("sreport", *options, f"start=uts{first}", f"end=uts{last}", "format=account,login,used")
    return {
        account: int(used) for account, user, used in (row.split("|") for row in rows.splitlines()) if user
    }


def test_totals_agree_with_sreport_through_requeues_arrays_and_an_outage(site):
    slurm, config = site
    # sreport shows an unfinished hour only by itself, so the jobs must keep within one.
    cli.wait_for(lambda: time.time() % HOUR < HOUR - 150, 200)
    start = int(time.time())
    requeued = slurm.submit("north-ai", 4, 600, "--requeue")
    slurm.submit("south-mat", 2, 2, "--array=1-5%2", "--job-name=a|b\nc")
    cancelled = slurm.submit("north-bio", 3, 600)
    never_ran = slurm.submit("south-bio", 16, 600)
    runs_for_a_while(slurm, requeued)
    assert polled(config)["north-ai"][1] >= 8

    slurm.run("scancel", never_ran, cancelled)
    slurm.run("scontrol", "requeue", requeued)
    cli.wait_for(lambda: state(slurm, requeued) == "PENDING")
    polled(config)
    slurm.run("scontrol", "update", f"JobId={requeued}", "StartTime=now")
    runs_for_a_while(slurm, requeued)
    polled(config)

    slurm.stop("slurmdbd")
    slurm.run("scancel", requeued)
    unseen = slurm.submit("south-ai", 5, 2)
    cli.wait_for(lambda: state(slurm, unseen) == "COMPLETED")
    slurm.start("slurmdbd")
    cli.wait_for(lambda: settled(slurm))

    stored = polled(config)
    assert {name: jobs for name, (jobs, _) in stored.items()} == {
        "north-ai": 2,
        "south-mat": 5,
        "north-bio": 1,
        "south-bio": 1,
        "south-ai": 1,
    }
    assert {name: used for name, (_, used) in stored.items() if used} == sreport(slurm, start)
    assert polled(config) == stored


def test_a_runaway_that_slurm_corrects_is_corrected_in_the_store(site):
    slurm, config = site
    slurm.reconfigure({"MinJobAge": "2"})
    job = slurm.submit("north-ai", 4, 600)
    runs_for_a_while(slurm, job)
    cli.wait_for(lambda: polled(config).get("north-ai", (0, 0))[1])

    # The job ends while accounting is down, and the message that says so is lost.
    slurm.stop("slurmdbd")
    slurm.run("scancel", job)
    cli.wait_for(lambda: not slurm.run("squeue", "-h", "-t", "all"), 120)
    slurm.stop("slurmctld")
    next(slurm.directory.rglob("dbd.messages")).unlink()
    slurm.start("slurmdbd")
    slurm.start("slurmctld")
    assert with_epochs(slurm, "sacct", "-XPn", "-j", job, "-o", "End").strip() == "Unknown"
    assert polled(config)["north-ai"][1] > 0
    slurm.run("sacctmgr", "-i", "show", "runawayjobs")

    assert polled(config) == {"north-ai": (1, 0)}


def test_a_reservation_counts_in_place_of_its_jobs_where_the_policy_says_so(site, tmp_path, postgres_url):
    slurm, config = site
    node = slurm.run("sinfo", "-hN", "-p", "gpu", "-o", "%N").split()[0]
    reserving = ("reservation=r", f"nodes={node}", "accounts=north-mat", "start=now+3", "duration=10")
    slurm.run("scontrol", "create", *reserving)
    # A job that waits for its reservation often starts in its first second, and sacct then names none.
    runs_for_a_while(slurm, slurm.submit("north-mat", 1, 600, "--reservation=r"))
    counting = tmp_path / "counting.yaml"
    counting.write_text((tmp_path / "policy.yaml").read_text() + "count_reservations: true\n")

    jobs, used = polled(config)["north-mat"]
    (row,) = cli.data("usage", "--config", config, "--policy", counting)["rows"]

    with sqlalchemy.create_engine(postgres_url, poolclass=sqlalchemy.NullPool).connect() as store:
        query = sqlalchemy.text("SELECT state, reservation, gpus, elapsed FROM jobs ORDER BY state")
        reservation, job = store.execute(query)
    assert (reservation[:3], job) == (("RESERVATION", "r", 4), ("RUNNING", "r", 1, used))
    assert (jobs, row["jobs"], round(row["hours"] * HOUR)) == (1, 1, 4 * reservation.elapsed)
    assert used > 0 and reservation.elapsed > 0
