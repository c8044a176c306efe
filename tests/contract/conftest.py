"""A store of each kind."""

import pytest

from fairsteer.store.database import Database
from support.pair import Site


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def url(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/s.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )


@pytest.fixture
def database(url):
    opened = Database.open(url, create=True, durable=False)
    yield opened
    opened.close()


@pytest.fixture
def site(url, tmp_path):
    made = Site(url, tmp_path)
    yield made
    made.close()
