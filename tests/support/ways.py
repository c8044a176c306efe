"""The ways to reach a real Slurm that the scheduler contract is run for, and looks at Slurm past them.

FAIRSTEER_WAYS lists them, each as VIA[:SUITE[:API]], such as `rest:trixie:v0.0.41,pyslurm`. The suite is
the Debian release whose Slurm is run.
"""

import os
import re
from typing import NamedTuple

import pytest

from fairsteer.schedulers.slurm.connect import open_slurm
from fairsteer.settings.slurm import Slurm
from fairsteer.testbed.processes import wait_until

DEFAULT_WAYS = "commands,rest:trixie"
FORGERY = "x|y\n999|999|south-bio|" + "|1" * 20 + '\n"},{"job_id":999,"name":"\\'


class Way(NamedTuple):
    via: str
    suite: str | None = None
    api: str | None = None

    def start(self, start_slurm, **options):
        return start_slurm(suite=self.suite, rest=self.via == "rest", **options)

    def settings(self, cluster):
        """The block `slurm` of a configuration."""
        if self.via != "rest":
            return {"via": self.via, "environment": cluster.env}
        token, config = cluster.directory / "token", cluster.directory / "config.txt"
        token.write_text(cluster.token())
        config.write_text(cluster.run("scontrol", "show", "config"))
        rest = {
            "url": cluster.rest_url,
            "api": self.api,
            "token_file": str(token),
            "config_dump": str(config),
        }
        return {"via": "rest", "rest": rest | {"site_factor_as_nice": True}}

    def open(self, cluster, name=None):
        settings = Slurm.model_validate(self.settings(cluster))
        return open_slurm(name or cluster.cluster, settings, site_factors=True)


def offered_ways(via=""):
    names = (os.environ.get("FAIRSTEER_WAYS") or DEFAULT_WAYS).split(",")
    return [pytest.param(Way(*name.split(":")), id=name) for name in names if name.startswith(via)]


def eventually(look, seconds=30):
    assert wait_until(look, seconds, pause=0.2)


def state(cluster, job_id):
    return cluster.run("squeue", "-h", "-j", job_id, "-o%T").strip()


def started(cluster, job_id):
    eventually(lambda: state(cluster, job_id) == "RUNNING")
    return job_id


def fill(cluster):
    return started(cluster, cluster.submit("south-mat", cluster.gpus, 300))


def sbatch(cluster, options):
    words = ["--parsable", "--output=/dev/null", "--account=south-ai", "--time=5", *options.split()]
    return cluster.run("sbatch", *words, "--wrap=exec sleep 300").strip()


_OWN_FIELDS = (
    "ID,Account,User,Partition,ParentName,Share,Priority,DefaultQOS,QOS,GrpJobs,GrpSubmit,GrpWall,GrpTRES,"
    "GrpTRESMins,GrpTRESRunMins,MaxJobs,MaxSubmit,MaxWall,MaxTRES,MaxTRESPerNode,MaxTRESMins"
)


def stored(cluster):
    """All that a lever could touch: each field of each association, QOS and partition, by name."""
    tables = {
        "association": cluster.run("sacctmgr", "-P", "show", "assoc", "woplimits", f"format={_OWN_FIELDS}"),
        "qos": cluster.run("sacctmgr", "-P", "show", "qos"),
    }
    fields = {}
    for kind, table in tables.items():
        header, *rows = (line.split("|") for line in table.splitlines())
        for row in rows:
            fields |= {(kind, row[0], column): cell for column, cell in zip(header, row, strict=True)}
    for line in cluster.run("scontrol", "-o", "show", "partition").splitlines():
        pairs = [word.partition("=") for word in line.split()]
        fields |= {("partition", pairs[0][2], key): value for key, _, value in pairs}
    return fields


def dump(cluster):
    file = cluster.directory / "dump.cfg"
    cluster.run("sacctmgr", "-i", "dump", cluster.cluster, f"file={file}")
    return file.read_text()


def priorities_in_force(cluster):
    """What the controller gives to jobs: the priority of each user's association, and of each QOS."""
    text = cluster.run("scontrol", "-o", "show", "assoc_mgr", "flags=assoc,qos")
    of_users = re.findall(r" Account=(\S+) UserName=([^( ]+)\S* Partition=(\S*) Priority=(\S*)", text)
    of_qos = re.findall(r"^QOS=([^(]+).* Priority=(\S*)", text, re.MULTILINE)
    return {"/".join(names): priority for *names, priority in of_users + of_qos}
