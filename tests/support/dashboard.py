"""A store that the daemon's real cycle has filled, and the dashboard over it."""

import contextlib
import threading

import uvicorn
from starlette.testclient import TestClient

from fairsteer.model.findings import Finding, Level
from fairsteer.model.times import HOUR
from fairsteer.service.sources import Sources
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from fairsteer.web.access import Access
from fairsteer.web.app import create_app
from fairsteer.web.centre import Centre
from fairsteer.web.server import Place
from support.cli import wait_for
from support.stage import Stage, decision, priority, steering

PAGES = ["", "queue", "plan", "journal", "health", "energy", "reports", "api"]
TOKEN = "0123456789abcdef-token"


class Scene:
    """The first domain has the largest share. Domain number n owns the account `an`."""

    def __init__(self, url, names=("ai", "mat", "bio"), cluster="c", mode="enforce"):
        self.url, self.names = str(url), list(names)
        self.accounts = [f"a{number}" for number in range(len(names))]
        self.stage = Stage(names=self.accounts, cluster=cluster)
        self.store = Store(Database.open(self.url, create=True, durable=False), cluster)
        domains = {name: {"share": 60 / (n + 1), "accounts": [f"a{n}"]} for n, name in enumerate(names)}
        clusters = {cluster: {"levers": ["account_priority"]}}
        self.steering = steering(
            self.stage, self.store, policy=decision(domains), mode=mode, clusters=clusters
        )

    def busy(self, user="zelda"):
        """Every domain has run something and waits. The last has waited longest."""
        for number, account in enumerate(self.accounts):
            self.stage.ran(account, 1 + 7 * number % 10, hours=10)
            self.waits(account, user, gpus=number % 4 + 1, since=HOUR + 60 * number)
        self.stage.runs(self.accounts[0], 100, limit=100 * HOUR)
        return self

    def waits(self, account, user, **more):
        job = self.stage.waits(account, **more)
        self.stage.records[job.key] = self.stage.records[job.key]._replace(user=user)
        return job

    def troubled(self, message="PriorityWeightAssoc is small"):
        """Once it has steered: with a finding, and a value that somebody has changed by hand."""
        self.stage.findings.append(
            Finding(Level.WARNING, "weight", message, "set `PriorityWeightAssoc=1000`")
        )
        self.stage.values[priority(self.accounts[1])] = 7
        return self

    def cycle(self, times=1, apart=600):
        for _ in range(times):
            self.stage.now += apart
            cycle, _ = self.steering.cycle()
            assert cycle.healthy, cycle.verdict
        return self

    def app(self, access=None, prefix="", hide_users=False, **sources):
        centre = Centre(Sources(**{"store_url": self.url} | sources), hide_users, lambda: self.stage.now)
        return create_app(centre, access or Access(), prefix)

    def client(self, **options):
        return client_of(self.app(**options))


def client_of(app, peer="127.0.0.1"):
    """It opens no socket: `peer` is only what the application is told."""
    return TestClient(app, base_url="http://localhost", client=(peer, 50000), follow_redirects=False)


def got(client, route, status=200, /, **query):
    answer = client.get(f"/api/v1/{route}", params=query)
    assert answer.status_code == status, answer.text
    return answer.json()


@contextlib.contextmanager
def served(app):
    """Yields the address of a real server in this process."""
    server = uvicorn.Server(
        uvicorn.Config(app, interface="asgi3", lifespan="off", log_config=None, ws="none")
    )
    with Place.of("127.0.0.1", 0).listen() as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join(30)
