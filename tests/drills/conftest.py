"""One Slurm, one PostgreSQL and one standing queue for all drills. Each drill has a new store."""

import signal
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest

from drills.cluster import OPTIONS, Cluster, Users
from drills.launcher import Launcher
from drills.site import Site
from fairsteer.testbed.postgres import Postgres
from fairsteer.testbed.slurm import Testbed
from support.services import starter


@pytest.fixture(scope="package")
def launcher():
    with closing(Launcher()) as launcher:
        yield launcher


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """Not the PostgreSQL of the other tests, since it gets stopped."""
    with starter(Postgres, tmp_path_factory) as start:
        yield start()


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with starter(Testbed, tmp_path_factory) as start:
        yield Cluster(start(**OPTIONS))


@pytest.fixture(scope="package")
def users(cluster):
    with closing(Users(cluster.bed)) as users:
        yield users


@pytest.fixture
def site(launcher, server, cluster, users, tmp_path):
    name = f"drill_{uuid4().hex}"
    server.create_database(name)
    with closing(Site(tmp_path, cluster, users, launcher, server.url(name))) as site:
        yield site
    server.start()
    server.drop_database(name)
    if not {*cluster.bed.services} <= cluster.bed.processes.keys() or site.unrestored():
        cluster.put_back()


@pytest.fixture
def outage(cluster, server):
    """`with outage(service, how)` has a service `down` or `hung` meanwhile. PostgreSQL crashes."""

    def processes(service):
        return server.processes if service == "postgresql" else [cluster.bed.processes[service]]

    @contextmanager
    def hung(service):
        try:
            for _ in range(2):  # The second time, for a child that was being born.
                for process in processes(service):
                    process.send(signal.SIGSTOP)
            yield
        finally:
            for process in processes(service):
                process.send(signal.SIGCONT)

    @contextmanager
    def down(service):
        server.stop(crash=True) if service == "postgresql" else cluster.bed.stop(service)
        try:
            yield
        finally:
            server.start() if service == "postgresql" else cluster.bed.start(service)

    return lambda service, how: {"hung": hung, "down": down}[how](service)


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        if kills := dict(getattr(report, "user_properties", ())).get("kills"):
            terminalreporter.write_line(kills)
