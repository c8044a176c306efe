"""A store as the daemon leaves it, a clock that a test moves, and a publisher over both."""

import itertools

import yaml

from fairsteer.model.jobs import Job, Size
from fairsteer.model.times import DAY, HOUR
from fairsteer.publish.drafting import draft
from fairsteer.publish.publisher import Publisher
from fairsteer.publish.site import Site
from fairsteer.settings.config import load_config
from fairsteer.store.database import Database
from fairsteer.store.outbox import Outbox
from fairsteer.store.reports import ReportStore
from fairsteer.store.store import Store
from support.receivers import HOST
from support.stage import DOMAINS, START, decision

WEEK = 7 * DAY
CLOSE = START + WEEK + 6 * HOUR
"""When the first week's report is due."""


def relay(port, **more):
    return {"host": HOST, "port": port, "security": "none", "from": "Shares <fs@example.org>"} | more


class Office:
    def __init__(self, folder, url=None, clusters=("c",), policy=None, now=START + DAY):
        self.file, self.url = folder / "fairsteer.yaml", url or f"sqlite:///{folder}/s.db"
        self.database = Database.open(self.url, create=True, durable=False)
        self.stores = {name: Store(self.database, name) for name in clusters}
        self.reports, self.outbox = ReportStore(self.database), Outbox(self.database)
        self.maker, self._ids = draft, itertools.count(1)
        for store in self.stores.values():
            store.policies.put_in_force(policy or decision(), START)
        for account, share in DOMAINS.items():
            self.ran(account, share, START)
        self.move(now)
        self.configure()
        self.round()

    def configure(self, cluster=None, **reports):
        """It also stands for a restart."""
        settings = {"store": self.url, "clusters": {name: cluster or {} for name in self.stores}}
        self.file.write_text(yaml.safe_dump(settings | {"reports": {"formats": "csv"} | reports}))
        self.site = Site(load_config(self.file), self.file)
        self.publisher = Publisher(
            self.site, self.database, lambda *order: self.maker(*order), lambda: self.now
        )

    def ran(self, account, gpus, start, seconds=HOUR):
        store, times = (
            next(iter(self.stores.values())),
            {"start": start, "end": start + seconds, "elapsed": seconds},
        )
        job = Job(
            store.cluster, str(next(self._ids)), start, account, f"ada-{account}", size=Size(gpus), **times
        )
        store.jobs.save([job])

    def move(self, now, read=None):
        """Accounting is read up to then: on the clusters named, or on all."""
        self.now = now
        for name in self.stores if read is None else read:
            self.stores[name].jobs.save((), polled_from=START, polled_to=now)

    def round(self, now=None, **how):
        if now:
            self.move(now)
        return list(self.publisher.round(**how))

    def statuses(self):
        return {delivery.target: delivery.status for delivery in self.outbox.deliveries()}
