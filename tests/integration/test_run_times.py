"""Predictions that are made from a real Slurm's accounting find their jobs in its queue."""

import numpy as np
import pytest

from fairsteer.advisers.runtime.answers import Answers
from fairsteer.service.advising import outlook, runtime
from fairsteer.service.advising.chore import Work
from fairsteer.service.connect import open_steering
from fairsteer.settings.config import load_config
from support import cli
from support.sites import write_site

pytestmark = pytest.mark.slurm


def test_a_running_task_is_booked_by_its_prediction(start_slurm, tmp_path):
    slurm = start_slurm()
    slurm.submit("north-ai", slurm.gpus // 2, 3000, "--array=1-3")
    states = ["PENDING", "RUNNING", "RUNNING"]
    cli.wait_for(lambda: sorted(slurm.run("sacct", "-XPn", "-o", "State").split()) == states)
    advisers = {"run_times": {"booked_hours": True}, "forecast": {}}
    file = write_site(tmp_path, slurm, ["account_priority"], advisers=advisers)
    daemon = open_steering(load_config(file), "test")
    cli.wait_for(lambda: daemon.cycle()[0].mae is not None)
    work = Work(daemon.config, daemon.store, *daemon.seen)

    advice = runtime.predict(work)
    ids, run_times = Answers.of(advice, work.now)
    assert len(ids) == 3
    daemon.store.advice.put(advice._replace(content=Answers(ids, np.full_like(run_times, 1800)).packed()))
    ai = next(each for each in daemon.preview().positions if each.domain == "ai")
    assert ai.booked_hours == pytest.approx(slurm.gpus / 2, rel=0.05)

    # A forecast takes a day of records.
    assert outlook.look_ahead(work).in_use == "recent pace"
