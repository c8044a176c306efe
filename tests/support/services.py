"""Fixtures that start a real Slurm and a real PostgreSQL. Each pytest-xdist worker gets its own.

FAIRSTEER_SUITE names the Debian release whose Slurm is run, for each test that does not name one itself.
"""

import contextlib
import os
import uuid

import pytest

from fairsteer.testbed.packages import Unavailable
from fairsteer.testbed.postgres import Postgres
from fairsteer.testbed.slurm import Testbed


@contextlib.contextmanager
def skip_if_unavailable():
    """A service that cannot be had skips the test, or fails it under FAIRSTEER_REQUIRE_SERVICES=1."""
    try:
        yield
    except Unavailable as error:
        if os.environ.get("FAIRSTEER_REQUIRE_SERVICES") == "1":
            pytest.fail(f"FAIRSTEER_REQUIRE_SERVICES=1, but {error}", pytrace=False)
        pytest.skip(str(error))


@contextlib.contextmanager
def starter(service, tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def start(**options):
            if service is Testbed:
                options["suite"] = options.get("suite") or os.environ.get("FAIRSTEER_SUITE") or None
            with skip_if_unavailable():
                started = service.up(tmp_path_factory.mktemp(service.__name__.lower()), **options)
            stack.callback(started.down)
            return started

        yield start


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    """The default cluster, shared by all tests: leave it as you found it."""
    with starter(Testbed, tmp_path_factory) as start:
        yield start()


@pytest.fixture(scope="module")
def start_slurm(tmp_path_factory):
    """Takes the options of `Testbed.up` and starts a cluster that lasts until the module ends."""
    with starter(Testbed, tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with starter(Postgres, tmp_path_factory) as start:
        yield start()


@pytest.fixture
def postgres_url(postgres):
    """The URL of a new, empty database."""
    name = f"test_{uuid.uuid4().hex}"
    postgres.create_database(name)
    yield postgres.url(name)
    postgres.drop_database(name)
