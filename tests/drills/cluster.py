"""The cluster that all drills share, its users, and readings of it that do not go through fairsteer."""

import random
import re
import threading
from collections import Counter
from typing import NamedTuple

from drills.waiting import until
from fairsteer.testbed.layout import user_name
from fairsteer.testbed.processes import ServiceError
from support.sites import settings, with_epochs

BUSY = ("ai", "mat", "bio")
ACCOUNTS = (*BUSY, "geo")
"""geo never has a job, so that it can be deleted."""
OPTIONS = {
    "nodes": 1,
    "gpus_per_node": 8,
    "extra_conf": {f"PartitionName=p-{name}": "Nodes=gpu1 PriorityJobFactor=3" for name in ACCOUNTS}
    # A node that is taken for dead on a busy machine would lose its jobs.
    | {"MessageTimeout": "30", "SlurmdTimeout": "0", "BatchStartTimeout": "120"},
}
# Unset, zero and set values, and a limit of the site's own beside another that must not be lost.
_SITES_OWN = {
    "ai": ("priority=-1", "grptres=gres/gpu=-1"),
    "mat": ("priority=7", "grptres=cpu=64,gres/gpu=7"),
    "bio": ("priority=0", "grptres=gres/gpu=-1"),
    "geo": ("priority=-1", "grptres=gres/gpu=-1"),
}
_THROUGHOUT = 6 * 3600
_OUTAGE = re.compile(r"Unable to contact|timed out|Zero Bytes|Connection re|no answer in|Communication conn")


class Record(NamedTuple):
    account: str
    partition: str
    state: str
    start: int | None
    end: int | None
    elapsed: float
    gpus: float


class Cluster:
    def __init__(self, bed):
        self.bed, self.run = bed, bed.run
        self.run("sacctmgr", "-i", "modify", "account", "north", "set", "priority=40")
        for name in ACCOUNTS:
            self.add_account(name)

    def add_account(self, name):
        self.run("sacctmgr", "-i", "add", "account", name)
        self.run("sacctmgr", "-i", "add", "user", user_name(), f"account={name}")
        self.edit(name, *_SITES_OWN[name])

    def edit(self, account, *values):
        """As an administrator would."""
        try:
            self.run("sacctmgr", "-i", "modify", "account", "where", f"name={account}", "set", *values)
        except ServiceError as error:
            if "Nothing modified" not in str(error):
                raise

    def put_back(self):
        """After a drill that failed, so that the next one starts as it should."""
        for service in self.bed.services:
            self.bed.start(service)
        for name in ACCOUNTS:
            if ("account", name, "priority") not in self.values():
                self.add_account(name)
            self.edit(name, "parent=root")
            self.edit(name, *_SITES_OWN[name])
            self.run("scontrol", "update", f"PartitionName=p-{name}", "PriorityJobFactor=3")
        until(lambda: not any(map(self._clear, self.site_factors())), "no job has a site factor")

    def _clear(self, job):
        try:
            self.run("scontrol", "update", f"JobId={job}", "SiteFactor=0")
        except ServiceError:
            return False
        return True

    def values(self):
        """Each value that the drills' levers can set, by kind, name and field."""
        found = {}
        layout = "format=account,user,priority,grptres"
        for row in self.run("sacctmgr", "-nP", "show", "assoc", "woplimits", layout).splitlines():
            account, user, priority, limits = row.split("|")
            if not user:
                found["account", account, "priority"] = int(priority) if priority else None
                found["account", account, "gpu_cap"] = _gpus(limits)
        partitions = self.run("scontrol", "-o", "show", "partition")
        for name, factor in re.findall(r"PartitionName=(\S+).* PriorityJobFactor=(\d+)", partitions):
            found["partition", name, "priority"] = int(factor)
        for job, factor in map(str.split, self.run("sprio", "-h", "-o", "%i %S").splitlines()):
            if abs(int(factor)) < 2**31 - 2:  # Otherwise Slurm has yet to work it out.
                found["job", job, "site_factor"] = int(factor)
        return found

    def site_factors(self):
        return {name: value for (kind, name, _), value in self.values().items() if kind == "job" and value}

    def settings(self):
        """Every line of `sacctmgr dump`, the associations, the QOS and the partitions."""
        return sorted(line for text in settings(self.bed) for line in text.splitlines())

    def records(self):
        """Every run of every job, by id and time of submission."""
        columns = "JobIDRaw,Submit,Account,Partition,State,Start,End,ElapsedRaw,AllocTRES"
        text = with_epochs(self.bed, "sacct", "-aXDPn", "-S", "now-1days", "-E", "now+1days", "-o", columns)
        found = {}
        for job, submit, account, partition, state, *times, elapsed, tres in (
            row.split("|") for row in text.splitlines()
        ):
            start, end = (int(time) if time.isdigit() else None for time in times)
            record = Record(account, partition, state.split()[0], start, end, int(elapsed), _gpus(tres) or 0)
            found[job, int(submit)] = record
        return found

    def backlog(self):
        return int(re.search(r"DBD Agent queue size:\s*(\d+)", self.run("sdiag"))[1])

    def held_back_by_a_cap(self):
        return "AssocGrpGRES" in self.run("squeue", "-h", "-A", "bio", "-o", "%r")


def _gpus(tres):
    return int(found[1]) if (found := re.search(r"gres/gpu=(\d+)", tres)) else None


class Users(threading.Thread):
    """Keeps jobs waiting in each busy account, through every outage, and notes what Slurm said to each.

    They also send a job that ends at once every few seconds: it is these that a gap in polling loses.
    One job of bio's runs throughout, since a cap is lifted when none of a domain's jobs can start under it.
    """

    DEPTH = 4

    def __init__(self, bed):
        super().__init__(daemon=True)
        self.accepted, self.refusals = {}, []
        self._bed, self._random, self._closing = bed, random.Random(0), threading.Event()
        self.submit("bio", 1, _THROUGHOUT, "--partition=p-bio")
        until(lambda: bed.run("squeue", "-h", "-t", "R", "-A", "bio"), "bio's long job runs", pause=0.2)
        self._refill()
        self.start()

    def run(self):
        while not self._closing.wait(2):
            self._refill()

    def close(self):
        self._closing.set()
        self.join()

    def submit(self, account, gpus, seconds, *options):
        try:
            self.accepted[self._bed.submit(account, gpus, seconds, *options)] = seconds
        except ServiceError as error:
            if not _OUTAGE.search(str(error)):
                self.refusals.append(str(error))

    def _refill(self):
        try:
            waiting = Counter(self._bed.run("squeue", "-h", "-t", "PD", "-o", "%P").split())
        except ServiceError:
            return
        if not waiting["cpu"]:
            self.submit("north-ai", 0, 0)
        for account in BUSY:
            for _ in range(self.DEPTH - waiting[f"p-{account}"]):
                gpus, seconds = self._random.choice((1, 1, 2)), self._random.randint(6, 12)
                self.submit(account, gpus, seconds, f"--partition=p-{account}")
