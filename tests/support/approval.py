"""A site under two-person approval: its files, a hand-laid scheduler for each cluster, and its people."""

import os
import time
from unittest import mock

import yaml

from fairsteer.model.times import DAY
from fairsteer.service import identity
from fairsteer.service.gate import DAEMON, starting_policy
from fairsteer.service.steering import Steering
from fairsteer.settings.config import load_config
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from support import cli
from support.stage import DOMAINS, Stage

PEOPLE = {0: "root", 501: "ada", 502: "ben", 503: "cy", 504: "dee", 600: "steer"}
RULES = {"required": True, "approvers": ["ada", "ben", "cy"], "proposers": ["dee"]}


class Site:
    def __init__(self, folder, url, patch, clusters=("c",)):
        self.folder, self.url, self.file = folder, url, folder / "fairsteer.yaml"
        self.stages = {name: Stage(cluster=name) for name in clusters}
        self.database = Database.open(url, create=True, durable=False)
        self.now = next(iter(self.stages.values())).now
        patch.setattr(time, "time", lambda: self.now)
        patch.setattr("fairsteer.service.connect.open_cluster", lambda name, *_, **__: self.stages[name])
        patch.setattr(identity, "_name", PEOPLE.__getitem__)
        patch.setattr(identity, "UID_MAP", folder / "uid_map")
        patch.delenv("SUDO_UID", raising=False)
        patch.setenv("FAIRSTEER_CONFIG", str(self.file))
        self.write()
        self.configure()

    def write(self, shares=DOMAINS, **more):
        domains = {name: {"share": share, "accounts": [name]} for name, share in shares.items()}
        policy = {"period": "week", "domains": domains} | more
        (self.folder / "policy.yaml").write_text(yaml.safe_dump(policy, sort_keys=False))

    def configure(self, **approval):
        clusters = {name: {"levers": ["account_priority"]} for name in self.stages}
        settings = {"mode": "enforce", "store": self.url, "clusters": clusters, "approval": approval}
        self.file.write_text(yaml.safe_dump(settings))

    def start(self, cluster="c"):
        """As the daemon does when it starts, and on SIGHUP."""
        config, store = load_config(self.file), Store(self.database, cluster)
        policy = starting_policy(config)
        return Steering(config.on(cluster), policy, self.stages[cluster], store, lambda: self.now, DAEMON)

    def guard(self, **rules):
        """Runs a cycle with approval off, and returns a daemon that has turned it on."""
        self.targets(self.start())
        self.configure(**RULES | rules)
        daemon = self.start()
        self.targets(daemon)
        return daemon

    def wait(self, seconds):
        self.now += seconds
        for stage in self.stages.values():
            stage.now = self.now

    def targets(self, daemon):
        """What a further cycle steers toward, in per cent."""
        self.wait(60)
        cycle, _ = daemon.cycle()
        assert cycle.healthy, cycle.verdict
        return {p.domain: round(100 * p.target_share) for p in daemon.store.cycles.positions(cycle)}

    def busy_weeks(self, weeks):
        """Each day, each domain has run 30 GPUs for 20 hours, and has had as much again give up waiting."""
        stage = self.stages["c"]
        for day in range(1, 7 * weeks + 3):
            for name in DOMAINS:
                job = stage.ran(name, 30, 20, ago=day * DAY - DAY)
                stage.records[job.key] = job._replace(timelimit=DAY, state="COMPLETED")
                lost = stage.waits(name, 30, since=day * DAY)
                stage.leaves(lost, end=lost.submit + DAY - 60, state="CANCELLED", timelimit=DAY)

    def by(self, name):
        uid = next(uid for uid, person in PEOPLE.items() if person == name)
        return mock.patch.object(identity, "os", mock.Mock(getuid=lambda: uid, environ=os.environ))

    def does(self, name, *words):
        with self.by(name):
            return cli.data("policy", *words)

    def refused(self, name, *words):
        with self.by(name):
            return cli.refusal("policy", *words)

    def staged(self, name="ada", shares=None, **more):
        self.write(shares or NEW, **more)
        return self.does(name, "stage", "--reason", "the March meeting", "--no-replay")

    def journal(self, cluster="c"):
        entries = Store(self.database, cluster).journal.entries()
        return [(entry.action, entry.actor, entry.detail) for entry in entries if not entry.change]


NEW = {"ai": 20, "mat": 30, "bio": 50}
