"""What approval lets through, what it refuses, and what it shows."""

from contextlib import closing

import pytest

from fairsteer.errors import InputError
from fairsteer.model.times import DAY
from fairsteer.policy.load import load_policy
from fairsteer.service.approving import Office
from fairsteer.settings.config import load_config
from support import cli
from support.approval import NEW, RULES, Site
from support.stage import DOMAINS


@pytest.fixture
def site(tmp_path, monkeypatch):
    made = Site(tmp_path, f"sqlite:///{tmp_path}/s.db", monkeypatch)
    with closing(made.database):
        yield made


def targets(domains):
    return {domain["name"]: round(100 * domain["target_share"]) for domain in domains}


def warnings(*command):
    return {f["check"]: f for f in cli.data(*command)["findings"] if f["level"] == "warning"}


@pytest.mark.parametrize("edit", ["edited", "half saved"])
def test_nothing_takes_up_the_file_and_all_say_that_it_differs(site, edit):
    site.guard()
    site.write(NEW)
    if edit == "half saved":
        (site.folder / "policy.yaml").write_text("domains: {ai")
    assert cli.data("status")["approval"]["file_differs"]
    assert "policy.yaml differs from it" in cli.text("status")
    assert targets(cli.data("plan")["domains"]) == DOMAINS
    cli.data("apply")
    assert targets(cli.data("status")["domains"]) == site.targets(site.start()) == DOMAINS
    assert "policy-differs" in warnings("status").keys() & warnings("doctor").keys()


def test_the_first_policy_takes_two_people_too(site):
    site.configure(**RULES)
    assert "has not yet turned approval on" in site.refused("ada", "stage", "--reason", "why")
    assert "no policy has been approved yet" in cli.refusal("plan")
    daemon = site.start()
    assert "no policy has been approved yet" in daemon.cycle()[0].verdict
    assert not cli.data("doctor", code=1)["ok"]
    assert "first policy" in site.staged()["no_effect"]
    assert daemon.store.policies.decisions() == []
    site.does("ben", "approve", 1)
    assert site.targets(daemon) == NEW


def test_turning_it_on_keeps_the_policy_in_force_and_turning_it_off_is_recorded(site):
    assert "approval is off" in site.refused("ada", "stage", "--reason", "why")
    site.targets(site.start())
    site.write(NEW)
    site.configure(**RULES)
    assert site.targets(site.start()) == DOMAINS
    site.staged()
    site.configure()
    daemon = site.start()
    assert site.targets(daemon) == site.targets(daemon) == NEW
    said = [detail for action, _, detail in site.journal() if action == "approval"]
    assert [detail.split()[1] for detail in said] == ["on;", "off"]
    assert "turned off" in cli.text("history")
    site.guard()
    assert "approval was turned off" in site.refused("ben", "approve", 1)


def test_a_command_follows_the_recorded_rules_whatever_its_configuration_says(site):
    site.guard()
    site.staged()
    site.configure(required=True, approvers=["ada", "dee"])
    assert "dee may not approve" in site.refused("dee", "approve", 1)
    site.configure()
    cli.data("apply")
    assert targets(cli.data("status")["domains"]) == DOMAINS
    assert "approval-rules" in warnings("doctor")
    site.configure(required=True, approvers=["ada", "dee"])
    daemon = site.start()
    assert site.targets(daemon) == DOMAINS
    assert site.journal()[-1][2].startswith("changed by the configuration; approvers ada, dee;")
    site.does("dee", "approve", 1)
    assert site.targets(daemon) == NEW


def test_another_kind_of_name_ends_the_pending_changes(site):
    site.guard()
    site.staged()
    site.configure(**RULES, identity="database")
    site.targets(site.start())
    assert cli.data("policy", "show", 1)["state"] == "superseded"
    assert "SQLite has no roles" in site.refused("ada", "stage", "--reason", "why")
    assert "approval-identity" in warnings("doctor")


def test_a_change_that_is_over_cannot_be_approved(site):
    daemon = site.guard(expires="2d")
    site.staged()
    assert "has staged this already" in site.refused("ben", "stage", "--reason", "why")
    assert "only ada can withdraw" in site.refused("ben", "withdraw", 1)
    assert "your own" in site.refused("ada", "reject", 1, "--reason", "no")
    assert "may not reject" in site.refused("dee", "reject", 1, "--reason", "no")
    assert site.does("ben", "approve", 1, "--dry-run")["state"] == "pending"
    site.does("ben", "reject", 1, "--reason", "not\nminuted")
    assert site.journal()[-1][2].endswith("staged by ada: not minuted")
    site.does("ada", "withdraw", site.staged()["id"])
    site.staged()
    site.wait(2 * DAY - 1)
    assert [change["id"] for change in cli.data("policy", "pending")["changes"]] == [3]
    site.wait(1)
    for number, said in enumerate(["rejected by ben", "withdrawn by ada", "expired on", "no change 4"], 1):
        assert said in site.refused("cy", "approve", number)
    assert cli.text("policy", "pending") == "No change is pending.\n"
    assert len(cli.text("policy", "pending", "--all").splitlines()) == 4
    assert site.targets(daemon) == DOMAINS
    hidden = cli.text(
        "report", "--from", "2026-01-05", "--to", "2026-01-12", "--hide-users", "--format", "json"
    )
    assert '"reject"' in hidden and "ada" not in hidden and "minuted" not in hidden


def test_a_change_is_not_staged_on_a_policy_that_gave_way_during_its_review(site):
    site.guard()
    site.staged()
    office = Office(load_config(site.file), site.database, lambda: site.now, lambda *_: "cy")
    site.write({"ai": 1, "mat": 1, "bio": 2})
    with pytest.raises(InputError, match="approved meanwhile"):
        office.stage(
            load_policy(site.folder / "policy.yaml"), "", "why", lambda *_: site.does("ben", "approve", 1)
        )
    assert len(office.changes()) == 1


def test_the_person_is_not_taken_from_the_environment(site, monkeypatch):
    site.guard(sudo_accounts=["steer"])
    site.staged()
    for name in ("SUDO_USER", "USER", "LOGNAME"):
        monkeypatch.setenv(name, "ben")
    assert "account steer may not" in site.refused("steer", "approve", 1)
    monkeypatch.setenv("SUDO_UID", "502")
    assert "you (ada) staged" in site.refused("ada", "approve", 1)
    monkeypatch.setenv("SUDO_UID", "501")
    assert "you (ada) staged" in site.refused("root", "approve", 1)
    (site.folder / "uid_map").write_text("502 501 1\n")
    assert "user namespace" in site.refused("ben", "approve", 1)
    (site.folder / "uid_map").write_text("0 0 4294967295\n")
    monkeypatch.setenv("SUDO_UID", "503")
    assert site.does("steer", "approve", 1)["decided_by"] == "cy"


def test_a_table_is_read_in_and_a_dated_change_is_a_change(site):
    table = site.folder / "map.csv"
    table.write_text("account,domain\nlab1,ai\n")
    site.write(account_map="map.csv")
    daemon = site.guard()
    assert "approved policy already" in site.refused("ada", "stage", "--reason", "why")
    table.write_text("account,domain\nlab1,bio\n")
    assert cli.data("status")["approval"]["file_differs"]
    later = [{"from": "2026-01-14", "domains": {"ai": {"share": 160}}}]
    staged = site.staged(shares=DOMAINS, account_map="map.csv", changes=later)
    shown = cli.text("policy", "show", 1)
    assert "domains.bio.accounts: adds lab1" in shown
    assert "domains.ai.share from 2026-01-14: 60.0 -> 160.0" in shown
    table.unlink()
    assert "lab1" in cli.text("policy", "show", 1, "--whole")
    site.wait(6 * DAY)
    assert "2026-01-12 to 2026-01-14" in cli.text("policy", "show", 1)
    site.does("ben", "approve", 1)
    site.wait(DAY)
    assert site.targets(daemon) == {"ai": 80, "mat": 15, "bio": 5}
    assert daemon.decision.digest == staged["policy"]
    assert "lab1" in daemon.decision.policy_at(0).domains["bio"].accounts


def test_the_whole_policy_as_shown_is_a_file_that_says_the_same(site):
    site.guard()
    new = {"share": 5, "accounts": ["new"]}
    changes = [
        {"from": "2026-01-14", "domains": {"ai": {"share": 160, "floor": "4%"}, "bio": None, "no": new}},
        {"from": "2026-10-25T02:30+01:00", "period": "month", "domains": {"ai": {"floor": None}}},
    ]
    staged = site.staged(timezone="Europe/Berlin", changes=changes)
    (site.folder / "policy.yaml").write_text(cli.text("policy", "show", 1, "--whole"))
    site.does("ada", "withdraw", 1)
    assert site.does("ada", "stage", "--reason", "again")["policy"] == staged["policy"]


def test_the_effect_is_replayed_or_estimated_or_explained(site):
    site.busy_weeks(2)
    clusters = "polling:\n      backfill: 30d\n    levers:"
    site.file.write_text(site.file.read_text().replace("levers:", clusters))
    site.guard()

    def shares(effect, key):
        return {domain["name"]: domain[key] for domain in effect["domains"]}

    guess = site.staged()["effect"]
    assert guess["method"] == "estimate"
    assert shares(guess, "delivered_share") == pytest.approx({"ai": 0.6, "mat": 0.3, "bio": 0.1})
    assert shares(guess, "proposed_delivered_share") == pytest.approx({"ai": 0.2, "mat": 0.3, "bio": 0.5})

    site.write({"ai": 5, "mat": 5, "bio": 90}, changes=[])
    played = site.does("ada", "stage", "--reason", "why")["effect"]
    assert played["method"] == "replay"
    assert shares(played, "proposed_delivered_share")["bio"] > shares(played, "delivered_share")["bio"]

    merged = {"ai": {"share": 1, "accounts": ["ai"]}, "life": {"share": 9, "accounts": ["mat", "bio"]}}
    site.write(domains=merged)
    other = site.does("ada", "stage", "--reason", "why")["effect"]
    assert "no replay, as the two policies list different domains" in other["description"]
    expected = {"ai": 0.1, "mat": 0, "bio": 0, "life": 0.9}
    assert shares(other, "proposed_delivered_share") == pytest.approx(expected)
    assert "different resources" in site.staged(resource="cpu")["no_effect"]

    ahead = site.staged(shares=DOMAINS, changes=[{"from": "2026-03-02", "domains": {"ai": {"share": 10}}}])
    assert (ahead["targets_at"][:10], ahead["domains"][0]["new_share"]) == ("2026-03-02", pytest.approx(0.2))


@pytest.mark.parametrize(
    ("block", "said"),
    [
        ({"required": True}, "takes two people"),
        ({"required": True, "approvers": ["ada", "ada"]}, "takes two people"),
        ({"approvers": ["ada", "ben"]}, "add `required: true`"),
        (RULES | {"expires": "1m"}, "m is minutes"),
        (RULES | {"approvers": ["%wheel"]}, "groups and patterns"),
        (RULES | {"sudo_accounts": "ada"}, "not one person"),
    ],
)
def test_rules_that_cannot_work_are_refused(tmp_path, block, said):
    file = tmp_path / "fairsteer.yaml"
    file.write_text(f"clusters: {{c: }}\napproval: {block}\n")
    with pytest.raises(InputError, match=said):
        load_config(file)
