"""Stores that are read-only, old, empty, only imported, or down."""

from pathlib import Path

import pytest
from sqlalchemy import make_url

from fairsteer.errors import StoreError
from fairsteer.service.sources import Sources
from fairsteer.store.database import Database
from fairsteer.store.readonly import ReadOnlyDatabase
from fairsteer.web.access import Access
from fairsteer.web.app import create_app
from fairsteer.web.centre import Centre
from support import cli
from support.dashboard import PAGES, Scene, client_of, got
from support.samples import write_centre
from support.stores import rows

EVERYTHING = [*PAGES, "domain?domain=ai", "healthz", "metrics", "api/v1/report"]


def over(store, **more):
    return client_of(create_app(Centre(Sources(store_url=str(store), **more)), Access()))


def statuses(client, paths=EVERYTHING):
    return {client.get(f"/{path}").status_code for path in paths}


def execute(database, *statements):
    with database.transaction() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_it_cannot_write_and_does_not_migrate(scene):
    with pytest.raises(StoreError, match="readonly"):
        execute(ReadOnlyDatabase.open(scene.url), "DELETE FROM journal")
    execute(scene.store.database, "UPDATE alembic_version SET version_num = '0001'")
    assert "older format" in got(scene.client(), "status", 503)["error"]
    assert rows(scene.store.database, "SELECT * FROM alembic_version") == [("0001",)]


def test_a_store_that_goes_and_comes_back(scene):
    scene.store.database.close()
    client, file = scene.client(), Path(scene.url)
    assert statuses(client) == {200}
    away = file.rename(file.with_name("away"))
    assert statuses(client, set(EVERYTHING) - {"api", "metrics"}) == {503}
    assert "its file is gone" in got(client, "status", 503)["error"] and not file.exists()
    assert "fairsteer_store_up 0" in client.get("/metrics").text
    away.rename(file)
    assert statuses(client) == {200}


def test_an_empty_store(tmp_path):
    Database.open(str(tmp_path / "s.db"), create=True).close()
    client = over(tmp_path / "s.db")
    assert got(client, "clusters") == {"clusters": []} and statuses(client, ["healthz", "metrics"]) == {200}
    assert "The store is empty" in client.get("/").text


def test_a_store_of_imported_jobs(tmp_path):
    (trace, policy), store = write_centre(tmp_path, jobs=200), tmp_path / "s.db"
    cli.text("import", trace, "--store", store)
    bare, judged = over(store), over(store, policy_file=policy)
    assert statuses(bare, [*PAGES, "metrics"]) == statuses(judged, [*PAGES, "api/v1/report"]) == {200}
    assert got(bare, "shares")["source"] is None and "--policy" in got(bare, "report", 409)["fix"]
    assert "no cycle" in got(judged, "explain", 409, domain="fusion")["error"]
    last = cli.data("report", trace, "--policy", policy, "--no-replay")["periods"][-1]
    shares = got(judged, "shares")
    assert (shares["source"], shares["period_start"]) == ("records", last["start"])
    hours = [{d["name"]: d["delivered_hours"] for d in each["domains"]} for each in (shares, last)]
    assert hours[0] == pytest.approx(hours[1])


@pytest.mark.postgres
def test_a_role_that_may_only_read_and_is_locked_out_for_a_while(postgres_url):
    scene, url = Scene(postgres_url).busy().cycle(2), make_url(postgres_url)
    database, role = scene.store.database, f"{url.database}_reader"
    execute(database, f"CREATE ROLE {role} LOGIN PASSWORD 'hush'")
    execute(database, f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    reader = url.set(username=role, password="hush").render_as_string(hide_password=False)
    client = scene.client(store_url=reader, hide_users=True)
    assert statuses(client) == {200}
    ending = f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = '{role}'"
    execute(database, f"ALTER ROLE {role} NOLOGIN")
    execute(database, ending)
    said = got(client, "status", 503)["error"]
    assert "cannot be used" in said and "hush" not in said
    execute(database, f"ALTER ROLE {role} LOGIN")
    assert got(client, "status")["healthy"]
    owner = ReadOnlyDatabase.open(postgres_url)
    with pytest.raises(StoreError, match="read-only"):
        execute(owner, "DELETE FROM journal")
    execute(database, ending)
    owner.close()
    database.close()
