import pytest

from support.dashboard import Scene


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path / "store.db").busy().cycle()


@pytest.fixture(scope="session")
def still(tmp_path_factory):
    """Shared, so leave it as it is."""
    return Scene(tmp_path_factory.mktemp("still") / "store.db").busy().cycle(3).troubled().cycle()


@pytest.fixture(scope="session")
def client(still):
    return still.client()
