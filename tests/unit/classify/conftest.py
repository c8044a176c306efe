import pytest

from fairsteer.advisers import extras
from fairsteer.advisers.classify.training import train
from fairsteer.settings.advisers.classify import Classify
from support.classes import submissions, workload


@pytest.fixture(scope="session")
def ml():
    if missing := extras.lacking("torch", "xgboost"):
        pytest.skip(missing)
    import torch
    import xgboost

    torch.set_num_threads(1)
    xgboost.set_config(nthread=1)


@pytest.fixture(scope="session")
def model(ml):
    """Of `workload(900)`, up to its 700th job."""
    jobs = submissions(workload(900))
    return train(jobs, int(jobs.submit[700]), Classify())


@pytest.fixture
def no_extras(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
