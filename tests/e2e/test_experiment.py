"""The daemon moves the shares of a real Slurm, with its store in a real PostgreSQL."""

import pytest

from support import cli
from support.experiment import experiment
from support.sites import ACROSS_THE_TREE, settings

pytestmark = [pytest.mark.slurm, pytest.mark.postgres, pytest.mark.alone]


def test_enforcing_reaches_the_target_and_release_restores_slurm(start_slurm, postgres_url, tmp_path, capsys):
    slurm = start_slurm()
    before = settings(slurm)

    shadow, enforce, config = experiment(
        slurm, tmp_path, "account_priority", ACROSS_THE_TREE, 90, 180, store=postgres_url
    )

    with capsys.disabled():
        print(f"\nshadow:  {shadow}\nenforce: {enforce}")
    assert shadow.settings == before
    assert "would make" in shadow.log
    assert shadow.mae > 10
    assert enforce.settings != before
    assert enforce.mae <= 3
    assert shadow.busy > 85
    assert enforce.busy >= shadow.busy - 2
    assert cli.data("release", "--config", config)["restored"] == 6
    assert settings(slurm) == before
