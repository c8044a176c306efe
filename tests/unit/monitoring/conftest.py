import pytest

from support.prometheus import promtool as find_promtool
from support.services import skip_if_unavailable
from support.stage import open_store


@pytest.fixture
def store(tmp_path):
    opened = open_store(tmp_path)
    yield opened
    opened.database.close()


@pytest.fixture(scope="session")
def promtool():
    with skip_if_unavailable():
        return find_promtool()
