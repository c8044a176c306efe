"""The daemon classifies the waiting jobs of a real Slurm."""

from contextlib import closing

import pytest

from fairsteer.model.classes import ADVICE, Classes
from fairsteer.model.requests import words_of
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from support import cli
from support.sites import write_site
from support.stores import rows

pytestmark = pytest.mark.slurm


def test_a_job_that_is_expected_to_fail_is_marked_and_still_runs(start_slurm, tmp_path):
    slurm = start_slurm(nodes=2)
    url = str(tmp_path / "store.db")
    config = write_site(
        tmp_path, slurm, {"account_priority": {}}, store=url, cycle="4s", advisers=["classify"]
    )
    slurm.run("sbatch", "--output=/dev/null", "--account=north-ai", "--gpus=1", "--time=60", "--wrap=exit 1")

    def state(*which):
        return slurm.run("sacct", "-a", "-X", "-n", "-o", "state", *which).strip()

    cli.wait_for(lambda: state() == "FAILED")
    blocker = slurm.submit("north-mat", slurm.gpus, 900)
    cli.wait_for(lambda: state("-j", blocker) == "RUNNING")
    job = slurm.submit("north-ai", 1, 3600, "--job-name=fold_7", "--mem=1M")
    with cli.daemon(config), closing(Database.open(url)) as database:
        advice = cli.wait_for(lambda: Store(database, slurm.cluster).advice.get(ADVICE), 120)
        assert {key: p.job_class for key, p in Classes.from_bytes(advice.content).jobs.items()} == {
            job: "abnormal"
        }
        joined = "SELECT words, memory FROM job_requests JOIN jobs USING (cluster, job_id, submit_time)"
        assert cli.wait_for(lambda: rows(database, joined)) == [(words_of("fold"), 1 / 1024)]
        assert "classes: rules" in cli.text("status", "--config", config)
        slurm.run("scancel", blocker)
        cli.wait_for(lambda: state("-j", job) == "RUNNING")
