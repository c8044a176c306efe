import pytest

from support.office import Office
from support.receivers import mail_server, webhook_server


@pytest.fixture
def office(tmp_path):
    made = Office(tmp_path)
    yield made
    made.database.close()


@pytest.fixture
def box():
    with mail_server() as server:
        yield server


@pytest.fixture
def hook():
    with webhook_server() as server:
        yield server
