"""`reconcile` against a real sreport."""

import re
import subprocess
import time
from datetime import UTC, datetime

import pytest

from fairsteer.testbed.layout import user_name
from support import cli
from support.sites import with_epochs, write_site

pytestmark = pytest.mark.slurm
HOUR = 3600
LONG_NAME = "a-rather-long-account-name"
COLUMNS = "JobIDRaw,Cluster,Account,User,Submit,Start,End,Elapsed,State,AllocTRES"


def finish(slurm, *jobs):
    """A short job's eligible time can reach accounting after its end, and no sum has the job until then."""
    command = ("sacct", "-XPno", "State,Eligible", "-j", ",".join(jobs))
    cli.wait_for(lambda: len(re.findall(r"(?:COMPLETED|CANCELLED.*)\|\d", slurm.run(*command))) == len(jobs))


def roll_up(slurm):
    """The hour that the tests run in is summed ahead of time."""
    slurm.run("sacctmgr", "-i", "rollup", f"uts{slurm.first}", f"uts{slurm.last}")


@pytest.fixture(scope="module")
def slurm(start_slurm):
    """north has a job of its own, and so have its child and another branch."""
    # sreport shows an unfinished hour only by itself, so the tests must keep within one.
    cli.wait_for(lambda: time.time() % HOUR < HOUR - 180, 200)
    first = int(time.time()) // HOUR * HOUR
    slurm = start_slurm(nodes=2, cpu_nodes=0)
    slurm.first, slurm.last = first, first + HOUR
    slurm.run("sacctmgr", "-i", "add", "account", LONG_NAME, "parent=south")
    slurm.run("sacctmgr", "-i", "add", "user", user_name(), f"account=north,{LONG_NAME}")
    cli.wait_for(lambda: LONG_NAME in slurm.run("sshare", "-aPno", "account"))
    sizes = {"north": 1, "north-ai": 3, LONG_NAME: 2}
    finish(slurm, *(slurm.submit(account, gpus, 2) for account, gpus in sizes.items()))
    roll_up(slurm)
    return slurm


@pytest.fixture
def config(slurm, tmp_path):
    return write_site(tmp_path, slurm, [], mode="shadow")


@pytest.fixture
def dump(slurm, tmp_path):
    (tmp_path / "dump").write_text(with_epochs(slurm, "sacct", "-aXDP", "-S", "now-1days", "-o", COLUMNS))
    return tmp_path / "dump"


def hours(slurm):
    first, last = (datetime.fromtimestamp(moment, UTC).isoformat() for moment in (slurm.first, slurm.last))
    return "--from", first, "--to", last


def saved(slurm, folder, *options, zone="UTC"):
    report = ["cluster", "AccountUtilizationByUser", f"start=uts{slurm.first}", f"end=uts{slurm.last}"]
    with (folder / "sreport").open("w") as file:
        command = ["sreport", *report, *options]
        subprocess.run(command, env=slurm.env | {"TZ": zone}, stdout=file, check=True, timeout=60)
    return folder / "sreport"


def differing(result):
    return {r["name"]: [cause["kind"] for cause in r["causes"]] for r in result["rows"] if not r["agrees"]}


@pytest.mark.parametrize("resource", ["gpu", "cpu", "node", "billing"])
def test_the_store_agrees_with_sreport_to_the_second(slurm, config, resource):
    cli.text("plan", "--config", config)
    result = cli.data("reconcile", *hours(slurm), "-c", config, "--resource", resource, "--tolerance", "0")
    assert {row["name"] for row in result["rows"]} >= {"north", "north-ai", LONG_NAME}
    assert all(row["hours"] == row["sreport_hours"] > 0 for row in result["rows"])


@pytest.mark.parametrize(
    "options",
    [
        "-P -t seconds -T gres/gpu",
        "-p -t secper -T ALL tree",
        "-t seconds -T cpu,gres/gpu format=cluster,account%30,login,proper,tresname,used",
        "-t seconds -T gres/gpu tree format=used,login,account%-40,tresname",
        "-P -T gres/gpu",
        "-P -t hourper -T gres/gpu tree",
    ],
)
def test_a_dump_agrees_with_a_saved_report(slurm, dump, tmp_path, options):
    report = saved(slurm, tmp_path, *options.split(), zone="Asia/Tokyo")
    result = cli.data("reconcile", dump, "--sreport", report, "--timezone", "Asia/Tokyo")
    assert {row["name"] for row in result["rows"]} >= {"north", "north-ai", LONG_NAME}
    assert "sec" not in options or result["hours"] == result["sreport_hours"]


def test_a_name_that_sreport_cut_is_refused(slurm, dump, tmp_path):
    refusal = cli.refusal("reconcile", dump, "--sreport", saved(slurm, tmp_path, "-T", "gres/gpu"))
    assert "cut the account's name short, to 'a-rather-long-+'" in refusal


def test_a_job_that_the_dump_lacks_is_caught(slurm, config, dump):
    dump.write_text("".join(line for line in dump.read_text().splitlines(True) if "|north-ai|" not in line))
    result = cli.data("reconcile", dump, *hours(slurm), "--config", config, code=1)
    assert differing(result).keys() == {"north-ai"}
    assert result["difference"] == -result["rows"][0]["sreport_hours"] < 0


def test_time_not_yet_polled_not_yet_summed_suspended_or_idly_reserved_is_named(slurm, config):
    def compared(resource="gpu", code=1):
        return differing(
            cli.data("reconcile", *hours(slurm), "-c", config, "--resource", resource, code=code)
        )

    cli.text("plan", "--config", config)
    finish(slurm, slurm.submit("south-mat", 2, 1))
    roll_up(slurm)
    assert compared() == {"south-mat": ["not-read"]}

    finish(slurm, slurm.submit("south-bio", 2, 1))
    cli.text("plan", "--config", config)
    result = cli.run("reconcile", *hours(slurm), "--config", config)
    assert "south-bio: sreport may not have summed" in result.out
    roll_up(slurm)
    assert compared(code=0) == {}

    job = slurm.submit("south-ai", 1, 600)
    for state, then in (
        ("RUNNING", "scontrol suspend"),
        ("SUSPENDED", "scontrol resume"),
        ("RUNNING", "scancel"),
    ):
        cli.wait_for(
            lambda s=state: re.match(rf"{s}\|\d", slurm.run("sacct", "-XPno", "State,Eligible", "-j", job))
        )
        time.sleep(1)
        slurm.run(*then.split(), job)
    finish(slurm, job)
    roll_up(slurm)
    cli.text("plan", "--config", config)
    assert compared()["south-ai"][0] == "suspension"
    assert compared("cpu", code=0) == {}

    slurm.run(
        "scontrol", "create", "reservation=r", "nodecnt=1", "accounts=north-mat", "start=now", "duration=9"
    )
    cli.wait_for(lambda: roll_up(slurm) or "north-mat" in saved(slurm, config.parent).read_text())
    assert compared("cpu")["north-mat"][0] == "reservation"
    slurm.run("scontrol", "delete", "reservation=r")
