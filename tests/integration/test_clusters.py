"""Two real clusters under one configuration, with one of them stopped or hung."""

import contextlib
import itertools
import os
import re
import signal
import subprocess
import sys
from datetime import datetime, timedelta
from unittest import mock

import pytest
import yaml

from fairsteer.testbed import layout
from fairsteer.testbed import slurm as testbed
from support import cli
from support.sites import write_site

pytestmark = pytest.mark.slurm
QUICK = {"cycle": "1s", "guards": {"max_step": "100%"}}


def started(start_slurm, name):
    """Full, with a job waiting. Its commands wait for a hung controller for longer than any test does."""
    with mock.patch.object(layout, "CLUSTER", name), mock.patch.object(testbed, "CLUSTER", name):
        slurm = start_slurm(nodes=1, cpu_nodes=0, extra_conf={"MessageTimeout": "100"})
    slurm.cluster = name
    slurm.submit("north-bio", slurm.gpus, 3000)
    slurm.submit("south-ai", 2, 5)
    return slurm


def configure(folder, store, *slurms):
    blocks = {}
    for slurm in slurms:
        file = write_site(folder, slurm, ["account_priority"], store=store, **QUICK)
        config = yaml.safe_load(file.read_text())
        blocks |= config["clusters"]
    file.write_text(yaml.safe_dump(config | {"clusters": blocks}, sort_keys=False))
    return file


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


def test_a_cluster_that_hangs_or_stops_holds_up_no_other(start_slurm, tmp_path, postgres_url):
    """One story, since each start of Slurm takes seconds. The sick cluster is always named first."""
    heron, egret = started(start_slurm, "heron"), started(start_slurm, "egret")
    config = configure(tmp_path, postgres_url, heron)
    command = [sys.executable, "-m", "fairsteer"]

    with cli.daemon(config) as daemon, contextlib.ExitStack() as stack:
        with hung(egret):
            configure(tmp_path, postgres_url, egret, heron)
            daemon.send_signal(signal.SIGHUP)
            cli.wait_for(lambda: daemon.log().partition("egret: started")[2].count("INFO heron: cycle") >= 2)
            assert steered(heron)

            release = subprocess.Popen([*command, "release", "-c", config], stdout=subprocess.PIPE, text=True)
            stack.callback(release.kill)
            said = "".join(itertools.takewhile(lambda line: "Restored" not in line, release.stdout))
            assert said.startswith("== heron ==")
            assert (steered(heron), release.poll(), cycles(daemon, "egret")) == (False, None, 0)
        assert release.wait(60) == 0
        assert not steered(egret)

        cli.text("resume", "--cluster", "egret", "--config", config)
        cli.wait_for(lambda: re.search("egret: cycle .* made 6 changes", daemon.log()))
        configure(tmp_path, postgres_url, heron)
        daemon.send_signal(signal.SIGHUP)
        cli.wait_for(lambda: "WARNING egret: 6 values still set" in daemon.log())
        assert "`fairsteer release --cluster egret`" in daemon.log()
    assert "egret: cycle" not in daemon.log().partition("egret: removed")[2]
    assert (steered(heron), steered(egret)) == (False, True)

    configure(tmp_path, postgres_url, egret, heron)
    egret.stop("slurmdbd")
    ran = subprocess.run([*command, "run", "--cycles=2", "-c", config], capture_output=True, timeout=120)
    counts = [ran.stderr.count(said) for said in (b" INFO heron: cycle ", b" WARNING egret: cycle ")]
    assert (ran.returncode, counts) == (1, [2, 2])
    status = cli.data("status", "--config", config, code=1)
    assert status["failed"] == ["egret"]
    polled = datetime.fromisoformat(status["clusters"]["heron"]["accounting_to"])
    whole = ("--from", polled - timedelta(seconds=1), "--to", polled)
    compared = cli.data("reconcile", *whole, "--config", config, code=1)["clusters"]
    assert "slurmdbd is running" in compared["egret"]["error"]
    assert [row["name"] for row in compared["heron"]["rows"]] == ["north-bio"]
