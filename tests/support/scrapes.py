"""Clusters to scrape, and the scrape taken apart again."""

from prometheus_client.parser import text_string_to_metric_families

from fairsteer.store.outbox import Delivery
from fairsteer.store.reports import Kept, Marks, Parcel, ReportStore
from fairsteer.web.metrics import exposition
from support.stage import DOMAINS, Stage


class Scrape:
    def __init__(self, stores, config, now):
        self.text = exposition({store.cluster: store for store in stores}, config, now).decode()
        self.samples = [s for family in text_string_to_metric_families(self.text) for s in family.samples]
        self.names = {sample.name for sample in self.samples}

    def by(self, name, label, **having):
        """The metric's value for each value of one label."""
        found = [
            s for s in self.samples if s.name == f"fairsteer_{name}" and having.items() <= s.labels.items()
        ]
        values = {sample.labels.get(label): sample.value for sample in found}
        assert len(values) == len(found), found
        return values

    def one(self, name, **having):
        return self.by(name, None, **having).get(None)


def contended(cluster="c"):
    """A full cluster on which all wait, and whose domains differ in every figure."""
    stage = Stage(cluster=cluster)
    for number, name in enumerate(DOMAINS, 1):
        stage.ran(name, 10 * number, 10)
        stage.runs(name, 31 + number)
        for _ in range(number):
            stage.waits(name, 4)
    return stage


def keep_report(store, at, *statuses):
    """With one delivery of each status."""
    kept = Kept("closed", "report", [store.cluster], 0, at, at, at, "digest", "gpu", "UTC", {}, None, None)
    mails = [Delivery(f"{at}-{n}", "mail", "a@example.org", "", {}, at, s) for n, s in enumerate(statuses)]
    ReportStore(store.database, [store.cluster]).keep([Parcel(kept, {}, mails)], Marks(at, at))
