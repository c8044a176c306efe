"""`init` from a dump, and `doctor` where there is no cluster."""

import json

import yaml

from support import cli

HEADER = "JobID|Cluster|User|Account|Submit|Start|End|Elapsed|State|AllocTRES\n"


def dump(folder, gpus_by_account, cluster="heron"):
    times = "2026-03-02T08:00:00|2026-03-02T08:00:00|2026-03-02T09:00:00|01:00:00|COMPLETED"
    rows = [
        f"{n}|{cluster}|u|{account}|{times}|cpu=4,gres/gpu={gpus}\n"
        for n, (account, gpus) in enumerate(gpus_by_account.items(), 1)
    ]
    (folder / f"{cluster}.sacct").write_text(HEADER + "".join(rows))
    return folder / f"{cluster}.sacct"


def test_a_starter_policy_covers_every_account_whatever_its_name(tmp_path):
    file = dump(tmp_path, {"astro": 50, "no": 20, "007": 10, "null": 10, "a: {b": 5, "unassigned": 5})

    made = cli.data("init", file, "--dir", tmp_path)

    (period,) = cli.data("report", file, "--policy", made["policy"])["periods"]
    shares = {domain["name"]: domain["target_share"] for domain in period["domains"]}
    assert shares == {"astro": 0.5, "no": 0.2, "007": 0.1, "null": 0.1, "other": 0.1}
    assert period["mae"] < 1e-9
    cli.text("import", file, "--config", made["config"])
    assert cli.data("usage", "--config", made["config"])["hours"] == 100


def test_a_dump_without_gpus_shares_cpus(tmp_path):
    result = cli.run("init", dump(tmp_path, {"astro": 0}), "--dir", tmp_path)
    assert "no GPUs were found" in result.err
    assert yaml.safe_load((tmp_path / "policy.yaml").read_text())["resource"] == "cpu"


def test_several_clusters_need_a_choice_and_leave_no_files(tmp_path):
    files, folder = [dump(tmp_path, {name: 1}, name) for name in ("heron", "ibis")], tmp_path / "new"
    assert "heron, ibis; choose one with --cluster" in cli.refusal("init", *files, "--dir", folder)
    assert not folder.exists()
    assert cli.data("init", *files, "--dir", folder, "--cluster", "ibis")["cluster"] == "ibis"


def test_doctor_says_when_slurms_commands_are_missing(tmp_path, monkeypatch):
    config = cli.data("init", dump(tmp_path, {"astro": 1}), "--dir", tmp_path)["config"]
    monkeypatch.setenv("PATH", str(tmp_path))

    (problem,) = [f for f in cli.data("doctor", "--config", config, code=1)["findings"] if f["blocks"]]

    assert "is not on the PATH" in problem["message"]
    assert not (tmp_path / "fairsteer.db").exists()


def test_doctor_says_when_the_store_cannot_be_made(tmp_path, monkeypatch):
    config = cli.data("init", dump(tmp_path, {"astro": 1}), "--dir", tmp_path)["config"]
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("os.access", lambda path, _: path != tmp_path)  # Root may write anywhere.

    found = {f["check"]: f for f in cli.data("doctor", "--config", config, code=1)["findings"]}

    assert found["store"]["blocks"] and f"cannot make one in {tmp_path}" in found["store"]["message"]


def test_pausing_a_misspelt_store_is_refused(tmp_path):
    config = cli.data("init", dump(tmp_path, {"astro": 1}), "--dir", tmp_path)["config"]
    assert "no store is there yet" in cli.refusal(
        "pause", "--config", config, "--store", tmp_path / "typo.db"
    )
    cli.text("import", tmp_path / "heron.sacct", "--config", config)
    assert "not valid text" in cli.refusal("pause", "--config", config, "--reason", "\udcff")


def test_forcing_keeps_the_old_files_and_the_store(tmp_path):
    file = dump(tmp_path, {"astro": 263, "bio": 737})
    cli.text("init", file, "--dir", tmp_path, "--store", "sqlite:///prod.db")
    (tmp_path / "policy.yaml").write_text("the committee's\n")

    cli.text("init", file, "--dir", tmp_path, "--force")

    assert (tmp_path / "policy.yaml.old").read_text() == "the committee's\n"
    assert yaml.safe_load((tmp_path / "fairsteer.yaml").read_text())["store"] == "sqlite:///prod.db"
    assert yaml.safe_load((tmp_path / "policy.yaml").read_text())["domains"]["astro"]["share"] == 26.3


def test_a_report_says_why_it_can_show_no_scheduling_gap(tmp_path):
    file = dump(tmp_path, {"astro": 1})
    policy = cli.data("init", file, "--dir", tmp_path)["policy"]
    cli.text("report", file, "--policy", policy, "--output", tmp_path / "r.json")
    assert "no job in the data waited" in json.loads((tmp_path / "r.json").read_text())["warnings"][0]

    with file.open("a") as rows:
        rows.write(
            "9|heron|u|astro|2026-03-02T08:00:00|None|2026-03-02T08:30:00|00:00:00|CANCELLED|gres/gpu=1\n"
        )
    assert "1 job left the queue within an hour" in cli.run("report", file, "--policy", policy).err
