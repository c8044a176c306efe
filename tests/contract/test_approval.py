"""Two-person policy changes, on both kinds of store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from sqlalchemy import make_url

from fairsteer.errors import InputError
from fairsteer.model.times import DAY
from fairsteer.service.approving import Office
from fairsteer.settings.config import load_config
from support import cli
from support.approval import NEW, RULES, Site
from support.stage import DOMAINS


@pytest.fixture
def site(tmp_path, url, monkeypatch):
    made = Site(tmp_path, url, monkeypatch, ["c", "d"])
    with closing(made.database):
        yield made


def test_only_a_second_person_puts_a_policy_in_force_and_then_everywhere(site, caplog):
    caplog.set_level("INFO", "fairsteer")
    daemon = site.guard()
    staged = site.staged()
    other, standby = site.start("d"), site.start()
    assert site.targets(daemon) == site.targets(other) == site.targets(site.start()) == DOMAINS
    assert "somebody else must approve it; ask one of ben, cy" in site.refused("ada", "approve", 1)
    assert "dee may not approve" in site.refused("dee", "approve", 1)

    site.write({"ai": 1, "mat": 1, "bio": 98})
    done = site.does("ben", "approve", 1, "--reason", "as minuted")
    assert done["takes_over"] == {"start": "2026-01-05T00:00:00+00:00", "end": "2026-01-12T00:00:00+00:00"}
    assert site.targets(other) == site.targets(standby) == site.targets(daemon) == NEW
    new = staged["policy"]
    assert f"d: policy {new} takes force, staged by ada and approved by ben" in caplog.messages
    assert site.journal("d") == site.journal("c")
    assert site.journal()[1:] == [
        ("stage", "ada", f"policy change 1, version {new}: the March meeting"),
        ("approve", "ben", f"policy change 1, version {new}, staged by ada: as minuted"),
    ]
    events = cli.data("report", "--from", "2026-01-05", "--to", "2026-01-12")["steering"]["events"]
    assert [(event["action"], event["actor"]) for event in events] == [
        ("policy", ""),
        ("approval", "daemon"),
        ("stage", "ada"),
        ("approve", "ben"),
        ("policy", "ada (staged) and ben (approved)"),
    ]


def test_of_two_approvals_at_once_one_wins(site):
    site.guard()
    site.staged("dee")
    site.staged("dee", {"ai": 1, "mat": 1, "bio": 2})
    inside = threading.Barrier(2)

    def approve(name, number):
        def clock():
            # Without the lock, both meet here, after each has read which policy holds.
            with suppress(threading.BrokenBarrierError):
                inside.wait(0.3)
            return site.now

        try:
            return Office(load_config(site.file), site.database, clock, lambda *_: name).approve(number)[0].id
        except InputError as error:
            return str(error)

    with ThreadPoolExecutor(2) as pool:
        won, lost = sorted(pool.map(approve, ["ada", "ben"], [1, 2]), key=str)
    assert not inside.n_waiting and inside.broken
    assert f"(change {won} was approved); stage it again" in lost
    assert [action for action, *_ in site.journal()].count("approve") == 1


@pytest.mark.postgres
def test_on_postgresql_the_person_can_be_the_role_that_logged_in(tmp_path, postgres_url, monkeypatch):
    site, url = Site(tmp_path, postgres_url, monkeypatch), make_url(postgres_url)
    first, second = (f"{name}_{url.database}" for name in ("ada", "ben"))
    with closing(site.database):
        with site.database.transaction() as connection:
            for role in (first, second):
                connection.exec_driver_sql(f"CREATE ROLE {role} LOGIN PASSWORD 'only-a-test'")
                for grant in (
                    "SELECT ON ALL TABLES IN SCHEMA public",
                    "INSERT ON staged_policies, mandates, journal",
                    "UPDATE (state, decided_at, decided_by, remark) ON staged_policies",
                    "USAGE ON SEQUENCE staged_policies_id_seq, mandates_id_seq, journal_id_seq",
                ):
                    connection.exec_driver_sql(f"GRANT {grant} TO {role}")
        one, two = (
            ("--store", url.set(username=role, password="only-a-test").render_as_string(hide_password=False))
            for role in (first, second)
        )
        site.busy_weeks(2)
        daemon = site.guard(**RULES | {"approvers": [first, second], "identity": "database"})
        site.write(NEW)
        assert "log in with your own" in site.refused("ada", "stage", "--reason", "why")
        assert site.does("ada", "stage", "--reason", "why", "--no-replay", *one)["staged_by"] == first
        assert "somebody else" in site.refused("ben", "approve", 1, *one)
        site.wait(DAY)
        assert site.does("ada", "approve", 1, *two)["decided_by"] == second
        assert site.targets(daemon) == NEW
