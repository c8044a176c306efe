"""Two real clusters under one configuration, with one of them stopped or hung."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from unittest import mock

import pytest
import yaml

from fairsteer.testbed import layout
from fairsteer.testbed import slurm as testbed
from support import cli
from support.sites import settings, write_site

pytestmark = pytest.mark.slurm
QUICK = {"cycle": "1s", "guards": {"max_step": "100%"}}


def started(start_slurm, name):
    """Full, with a job waiting. Its commands wait for a hung controller for longer than any test does."""
    with mock.patch.object(layout, "CLUSTER", name), mock.patch.object(testbed, "CLUSTER", name):
        slurm = start_slurm(nodes=1, cpu_nodes=0, extra_conf={"MessageTimeout": "100"})
    slurm.cluster = name
    slurm.running = slurm.submit("north-bio", slurm.gpus, 3000)
    slurm.waiting = slurm.submit("south-ai", 2, 5)
    return slurm


@pytest.fixture(scope="module")
def clusters(start_slurm):
    heron, egret = started(start_slurm, "heron"), started(start_slurm, "egret")
    egret.only_here = egret.submit("south-mat", 2, 5)
    for slurm in (heron, egret):
        cli.wait_for(lambda s=slurm: {"RUNNING", "PENDING"} <= set(s.run("sacct", "-XPno", "State").split()))
    return heron, egret


class Site:
    def __init__(self, folder, store):
        self.folder, self.store, self.file = folder, store, folder / "fairsteer.yaml"

    def write(self, *slurms, **more):
        """`more` has further settings by cluster."""
        blocks = {}
        for slurm in slurms:
            write_site(self.folder, slurm, ["account_priority"], store=self.store, **QUICK)
            config = yaml.safe_load(self.file.read_text())
            blocks[slurm.cluster] = config["clusters"][slurm.cluster] | more.get(slurm.cluster, {})
        self.file.write_text(yaml.safe_dump(config | {"clusters": blocks}, sort_keys=False))

    def data(self, *args, code=0):
        return cli.data(*args, "--config", self.file, code=code)

    def each(self, key, *args, code=0):
        return {name: part.get(key) for name, part in self.data(*args, code=code)["clusters"].items()}

    def refusal(self, *args):
        return cli.refusal(*args, "--config", self.file)

    def command(self, *args):
        return [sys.executable, "-m", "fairsteer", *args, "--config", self.file]


@pytest.fixture
def site(clusters, tmp_path, postgres_url):
    """egret comes first, so that waiting for it would keep heron waiting."""
    before, site = [settings(slurm) for slurm in clusters], Site(tmp_path, postgres_url)
    site.write(*reversed(clusters))
    yield site
    site.write(*clusters)
    site.data("release")
    assert [settings(slurm) for slurm in clusters] == before


def steered(slurm):
    return bool(slurm.run("sacctmgr", "-nP", "show", "assoc", "woplimits", "format=priority").split())


@contextlib.contextmanager
def hung(slurm):
    pid = slurm.processes["slurmctld"].pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def cycles(daemon, name):
    return len(re.findall(f" {name}: cycle ", daemon.log()))


def test_commands_act_on_all_clusters_or_the_one_named(clusters, site):
    heron, egret = clusters
    site.write(heron, egret, egret={"mode": "shadow"})
    assert site.each("ok", "doctor") == {"heron": True, "egret": True}
    assert site.each("mode", "plan") == {"heron": "enforce", "egret": "shadow"}
    assert "cluster egret is in shadow mode" in site.refusal("apply", "--cluster", "egret")
    assert site.each("outcome", "apply") == {"heron": "applied", "egret": "skipped"}
    assert (steered(heron), steered(egret)) == (True, False)
    assert site.data("rollback", "--dry-run")["cluster"] == "heron"

    site.write(heron, egret)
    made = site.data("apply", "--cluster", "Egret")
    assert site.data("pause", "--cluster", "heron") == {"paused": True}
    assert site.each("paused", "status") == {"heron": True, "egret": False}
    assert site.each("changes", "history", "--cycle", made["cycle"]) == {
        "heron": [],
        "egret": made["changes"],
    }
    assert cli.data("status", "--store", site.store)["clusters"].keys() == {"heron", "egret"}

    unsummed = site.each("cluster", "reconcile", "--from", "2026-01-01", "--to", "2037-01-01", code=1)
    assert unsummed == {"heron": "heron", "egret": "egret"}

    assert site.each("subject", "explain", "south-ai") == {"heron": "ai", "egret": "ai"}
    assert site.data("explain", egret.only_here)["cluster"] == "egret"
    assert "each have a job 1; add --cluster" in site.refusal("explain", heron.running)
    assert "It is running" in site.data("explain", heron.running, "--cluster", "heron")["explanation"][1]

    assert "on heron, egret; add --cluster" in site.refusal("rollback")
    assert "no cluster has change 9999" in site.refusal("rollback", 9999)
    assert site.data("rollback", "--cycle", made["cycle"])["cluster"] == "egret"
    assert (steered(heron), steered(egret)) == (True, False)
    assert site.each("paused", "resume") == {"heron": False, "egret": False}
    for command in ("release", "status"):
        assert "heron, egret" in site.refusal(command, "--cluster", "ibis")
        assert "heron, egret" in site.refusal(command, "--cluster", "")

    # A typo in one cluster's settings does not stop another's release.
    site.write(egret, heron, egret={"slurm": {"timeout": "soon"}})
    errors = site.each("error", "release", code=1)
    assert "clusters.egret.slurm.timeout" in errors["egret"]
    assert (errors["heron"], steered(heron)) == (None, False)


def test_a_cluster_that_is_down_fails_alone(clusters, site):
    heron, egret = clusters
    egret.stop("slurmdbd")
    try:
        planned = site.data("plan", code=1)
        ran = subprocess.run(
            site.command("run", "--cycles", "2"), capture_output=True, text=True, timeout=120
        )
        assert site.each("healthy", "status", code=1) == {"egret": False, "heron": True}
    finally:
        egret.start("slurmdbd")

    assert (planned["ok"], planned["failed"]) == (False, ["egret"])
    assert "slurmdbd" in planned["clusters"]["egret"]["error"]
    assert planned["clusters"]["heron"]["changes"]
    counts = [ran.stderr.count(said) for said in (" INFO heron: cycle ", " WARNING egret: cycle ")]
    assert (ran.returncode, counts, steered(heron), steered(egret)) == (1, [2, 2], True, False)


def test_a_hung_cluster_delays_neither_the_daemon_nor_a_release(clusters, site):
    heron, egret = clusters
    with contextlib.ExitStack() as stack:
        thaw = stack.enter_context(contextlib.ExitStack())
        thaw.enter_context(hung(egret))
        daemon = stack.enter_context(cli.daemon(site.file))
        cli.wait_for(lambda: cycles(daemon, "heron") >= 3 and steered(heron))

        release = subprocess.Popen(site.command("release"), stdout=subprocess.PIPE, text=True)
        stack.callback(release.kill)
        said = next(line for line in release.stdout if line.startswith(("Restored", "Failed")))
        assert said.startswith("Restored 6 values")
        assert (steered(heron), release.poll(), cycles(daemon, "egret")) == (False, None, 0)

        thaw.close()
        assert "== egret ==" in release.communicate(timeout=60)[0]
        assert release.returncode == 0
        cli.wait_for(lambda: cycles(daemon, "egret"))
    assert not steered(egret)


def test_a_reload_adds_and_removes_clusters_and_says_what_stays_set(clusters, site):
    heron, egret = clusters
    site.write(heron)
    with cli.daemon(site.file) as daemon:
        cli.wait_for(lambda: "made 6 changes" in daemon.log())
        site.write(egret)
        daemon.send_signal(signal.SIGHUP)
        cli.wait_for(lambda: "WARNING heron: 6 values still set" in daemon.log())
        last = cycles(daemon, "heron")
        cli.wait_for(lambda: cycles(daemon, "egret") >= 2)
        assert cycles(daemon, "heron") == last

    assert "`fairsteer release --cluster heron`" in daemon.log()
    assert "left-behind" in [finding["check"] for finding in site.data("doctor")["findings"]]
    assert "cluster heron is not configured, and has 6 values" in cli.run("release", "-c", site.file).err
    assert (steered(heron), steered(egret)) == (True, False)
