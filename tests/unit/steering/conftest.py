import pytest

from support.stage import Stage, open_store


@pytest.fixture
def store(tmp_path):
    opened = open_store(tmp_path)
    yield opened
    opened.database.close()


@pytest.fixture
def stage():
    return Stage()


@pytest.fixture
def contended(stage):
    """Equal use so far, a full cluster, and everybody waiting: the order of need is ai, mat, bio."""
    for name in ("ai", "mat", "bio"):
        stage.ran(name, 33, 10)
        stage.runs(name, 33)
        stage.waits(name, 4)
    return stage
