"""Times the dashboard's pages over the year of scrape_speed.py, with 50,000 jobs waiting.

.venv/bin/python benchmarks/dashboard_speed.py [STORE]

STORE keeps the made-up year for the next run.
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing

from scrape_speed import DOMAINS, NOW, fill
from starlette.testclient import TestClient

from fairsteer.model.jobs import Job, Size
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision
from fairsteer.service.sources import Sources
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from fairsteer.web.access import Access
from fairsteer.web.app import create_app
from fairsteer.web.centre import Centre

WAITING = 50_000
PAGES = ["", "queue", "plan", "journal", "health", "domain?domain=domain-1", "domain?domain=domain-2"]
SEARCHES = ["journal?status=failed", "journal?action=pause", "journal?to=2026-01-02"]


def prepare(url):
    store = Store(Database.open(url, create=True, durable=False), "c")
    if store.cycles.last():
        return
    fill(store)
    domains = {f"domain-{n}": {"share": 1, "accounts": [f"a{n}"]} for n in range(DOMAINS)}
    store.policies.put_in_force(
        Decision(((0, Policy.model_validate({"period": "year", "domains": domains})),)), 0
    )
    jobs = (
        Job("c", str(n), NOW - n, f"a{n % DOMAINS}", f"u{n % 2000}", eligible=NOW - n, size=Size(1))
        for n in range(WAITING)
    )
    store.jobs.save(jobs, polled_to=NOW)


def measure(url):
    prepare(url)
    app = create_app(Centre(Sources(store_url=url), clock=lambda: NOW), Access())
    print("page; ms of CPU the first time, and the median of five more")
    with closing(TestClient(app, base_url="http://localhost")) as client:
        for page in [*PAGES, *SEARCHES]:
            times = []
            for _ in range(6):
                began = time.process_time()
                client.get(f"/{page}").raise_for_status()
                times.append(1000 * (time.process_time() - began))
            print(f"/{page:<24}{times[0]:6.0f}{statistics.median(times[1:]):6.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(sys.argv[1] if sys.argv[1:] else f"{folder}/year.db")
