"""The roles of deploy/postgresql/roles.sql, on a real PostgreSQL: each can do its work, and no more."""

import re
import uuid
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

from fairsteer.model.cycles import Outcome
from fairsteer.shipped import shipped
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from support import cli
from support.approval import Site
from support.stage import DOMAINS, Stage, steering

pytestmark = pytest.mark.postgres


def connect(url):
    return psycopg.connect(url.replace("+psycopg", ""), autocommit=True, connect_timeout=30)


@pytest.fixture(scope="module")
def urls(postgres):
    """By the ending of the role's name. The names are new, since the server is shared."""
    name = f"roles_{uuid.uuid4().hex}"
    script = (shipped("deploy") / "postgresql" / "roles.sql").read_text().replace("fairsteer", name)
    for database, part in zip(("postgres", name), script.split(f"\\connect {name}"), strict=True):
        with connect(postgres.url(database)) as superuser:
            for statement in part.split(";\n"):
                superuser.execute(statement)
    found = {}
    with connect(postgres.url(name)) as superuser:
        for ending in ("_owner", "", "_web"):
            superuser.execute(f"ALTER ROLE {name}{ending} PASSWORD '{postgres.password}'")
            url = make_url(postgres.url(name)).set(username=name + ending)
            found[ending] = url.render_as_string(hide_password=False)
    Database.open(found["_owner"], create=True).close()
    yield found
    postgres.drop_database(name)


def test_the_daemon_steers_and_a_reader_sees_it(urls, tmp_path):
    stage = Stage()
    for name in DOMAINS:
        stage.waits(name)
        for _ in range(400):
            stage.ran(name, 1)
    with closing(Database.open(urls[""])) as database:
        cycle, written = steering(stage, Store(database, "c"), state_dir=tmp_path).cycle()
    assert cycle.outcome == Outcome.APPLIED, cycle.verdict
    (tmp_path / "fairsteer.yaml").write_text("clusters: {c: {}}")
    seen = cli.text("history", "--config", tmp_path / "fairsteer.yaml", "--store", urls["_web"])
    assert seen.count("applied") == len(written.entries) > 0


def test_the_rights_in_the_manual_let_people_stage_and_approve(urls, postgres, tmp_path, monkeypatch):
    url = make_url(urls[""])
    manual = (Path(__file__).parents[2] / "docs" / "approval.md").read_text()
    grants = re.search(r"```sql(.*?)```", manual, re.S)[1].replace("fairsteer", url.database)
    people = [f"{name}_{url.database}" for name in ("ada", "ben")]
    with connect(postgres.url(url.database)) as superuser:
        for role in people:
            superuser.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{postgres.password}'")
            superuser.execute(grants.replace("TO ada", f"TO {role}"))
    one, two = (("--store", url.set(username=role).render_as_string(False)) for role in people)
    site = Site(tmp_path, urls[""], monkeypatch, ["d"])
    with closing(site.database):
        site.configure(required=True, approvers=people, identity="database")
        site.start("d").cycle()
        staged = site.does("ada", "stage", "--reason", "why", "--no-replay", *one)
        assert site.does("ada", "approve", staged["id"], *two)["decided_by"] == people[1]


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        ("", "DROP TABLE holdings"),
        ("", "TRUNCATE journal"),
        ("", "CREATE TABLE other (n int)"),
        ("_web", "DELETE FROM holdings"),
        ("_web", "UPDATE journal SET actor = 'x'"),
        ("_web", "CREATE TEMPORARY TABLE other (n int)"),
    ],
)
def test_what_a_role_may_not_do(urls, role, statement):
    with connect(urls[role]) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute(statement)
