"""The API says what the commands say."""

import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.actuation import restore
from fairsteer.model.actions import WORDS, Action
from fairsteer.model.cluster import Standing
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.leases import Member
from fairsteer.model.plan import Change, Holding, Status
from fairsteer.model.times import DAY, HOUR
from fairsteer.reports.render import MEDIA_TYPES
from fairsteer.store import approvals, browsing
from fairsteer.store.reports import Kept, Marks, Parcel, ReportStore
from fairsteer.web import reporting
from support import cli
from support.approval import RULES
from support.dashboard import PAGES, Scene, got
from support.stage import START


def test_status_history_and_explain_are_the_commands(still, client):
    store = ("--store", still.url)
    status = got(client, "status")
    assert status == cli.data("status", *store) | {"age_seconds": 0, "stale": False}
    assert status["held"] and status["changed_by_hand"] and status["findings"]
    assert got(client, "explain", domain="A1") == cli.data("explain", "mat", *store)
    assert got(client, "journal")["changes"] == cli.data("history", *store)["changes"][::-1]


def test_who_leads_the_fail_safe_and_approval_are_told(scene, tmp_path):
    leases, config = scene.store.leases, tmp_path / "fairsteer.yaml"
    for name in ("north:1", "south:2"):
        leases.attend(Member(name, name, name), HOUR)
    leases.take(leases.opened(), Member("north:1", "north:1", ""), HOUR)
    knob = Knob(Kind.ACCOUNT, "a0", Field.GPU_CAP)
    scene.store.journal.record(holdings={knob: Holding(knob, "gpu_caps", None, 4, "")})
    with scene.store.database.transaction() as connection:
        leases.note_failsafe(connection, "it was asked for", scene.stage.now)
    settings = {"store": f"sqlite:///{scene.url}", "clusters": {"c": {}}, "approval": RULES}
    config.write_text(yaml.safe_dump(settings))
    client = scene.client(store_url=None, config_file=config)

    status = got(client, "status")
    assert (status["leader"]["name"], status["standbys"]) == ("north:1", ["south:2"])
    assert (status["failsafe"]["reason"], status["caps_unattended"]) == ("it was asked for", True)
    assert status["approval"] == {"policy": status["policy"], "file_differs": True, "pending": []}
    page = client.get("/health").text
    for said in ("north:1", "south:2", "The fail safe acted", "no daemon adjusts", "0 changes pending"):
        assert said in page


def test_the_journal_can_be_filtered_by_every_action_and_says_what_it_means(client):
    page = client.get("/journal").text
    for action in Action:
        assert f'<option value="{action}"' in page and f"{action}:</b> {WORDS[action]}" in page


def test_the_report_is_the_commands(still, client):
    assert got(client, "report") == cli.data("report", "--store", still.url, "--no-replay")


@pytest.mark.parametrize(
    ("format", "start"), [("html", b"<!"), ("pdf", b"%PDF"), ("xlsx", b"PK"), ("csv", b""), ("text", b"")]
)
def test_the_report_in_every_format(client, format, start):
    answer = client.get(f"/api/v1/report?format={format}&domain=bio&from=2026-01-05T01:00+01:00&to=")
    assert answer.headers["content-type"].startswith(MEDIA_TYPES[format])
    assert answer.content.lstrip().startswith(start) and (start or "bio" in answer.text)
    assert "script" not in answer.headers["content-security-policy"]


def test_a_report_is_made_once_until_the_store_changes(scene, monkeypatch):
    made, make = [], reporting.make_report
    monkeypatch.setattr(reporting, "make_report", lambda *given: made.append(given) or make(*given))
    client = scene.client()
    first = got(client, "report")
    assert client.get("/api/v1/report?format=csv").status_code == 200 and len(made) == 1
    scene.cycle(apart=1)
    assert got(client, "report")["as_of"] > first["as_of"]


def test_shares_and_their_course(still, client):
    shares = got(client, "shares")
    assert [(d["name"], round(11 * d["target_share"], 6)) for d in shares["domains"]] == [
        ("ai", 6),
        ("mat", 3),
        ("bio", 2),
    ]
    # ai had 10 of 140 GPU-hours, and gains 100 an hour.
    expected = [(10 + 100 * n / 6) / (140 + 100 * n / 6) for n in (1, 2, 3, 4)]
    assert [point["delivered_share"] for point in shares["domains"][0]["course"]] == pytest.approx(expected)
    last = still.store.cycles.last()
    assert [point.at for point in browsing.course(still.store, last, 2)["ai"]] == [last.at - 1800, last.at]


def test_the_queue_lists_only_what_waits_for_room(scene):
    scene.stage.waits("a0", since=DAY, standing=Standing.BLOCKED)
    scene.stage.waits("a0", gpus=0, since=DAY, partition="cpu")
    client = scene.cycle().client()
    queue = got(client, "queue", limit=2)
    assert (queue["waiting_records"], queue["busy"], queue["capacity"]) == (3, 100, 100)
    waits = [(job["domain"], job["user"], job["amount"], job["waited_seconds"]) for job in queue["jobs"]]
    assert waits == [("bio", "zelda", 3, HOUR + 1320), ("mat", "zelda", 2, HOUR + 1260)]
    assert [job["account"] for job in got(client, "queue", domain="ai")["jobs"]] == ["a0"]


def test_a_shadow_plan_is_shown_and_not_journalled(tmp_path):
    client = Scene(tmp_path / "s.db", mode="shadow").busy().cycle().client()
    plan, order = got(client, "plan"), [domain["name"] for domain in got(client, "status")["domains"]]
    assert (plan["cycle"]["mode"], plan["cycle"]["outcome"]) == ("shadow", "planned")
    assert [change["domain"] for change in plan["changes"]] == order
    assert got(client, "journal")["changes"] == []
    assert "nothing is written" in client.get("/plan").text


@pytest.mark.parametrize(("route", "key"), [("journal", "changes"), ("cycles", "cycles")])
def test_pages_add_up_to_the_whole(client, route, key):
    whole, page = got(client, route)[key], got(client, route, limit=2)
    rows = page[key]
    while page["next_before"]:
        page = got(client, route, limit=2, before=page["next_before"])
        assert page[key]
        rows += page[key]
    assert rows == whole and len(whole) > 3


def test_the_journals_filters(client):
    whole = got(client, "journal")["changes"]
    first = whole[-1]["at"]
    for query, kept in [
        ({"domain": "bio"}, lambda entry: entry["domain"] == "bio"),
        ({"status": "noted"}, lambda entry: entry["status"] == "noted"),
        ({"action": "steer"}, lambda entry: entry["action"] == "steer"),
        ({"cycle": 1}, lambda entry: entry["cycle"] == 1),
        ({"from": "2026-01-07T00:10:01"}, lambda entry: entry["at"] > first),
        ({"from": first, "to": "2026-01-07T00:10:01"}, lambda entry: entry["at"] == first),
    ]:
        found = got(client, "journal", **query)["changes"]
        assert found == [*filter(kept, whole)] and 0 < len(found) < len(whole), query


@pytest.mark.parametrize(
    ("route", "query", "status", "fix"),
    [
        ("journal", {"limit": "1001"}, 400, "from 1 to 1000"),
        ("journal", {"before": "9" * 30}, 400, "whole number"),
        ("journal", {"domian": "ai"}, 400, "domain"),
        ("journal", {"status": "done"}, 400, "'applied'"),
        ("journal", {"domain": "x"}, 400, "mat"),
        ("journal", {"action": "\0"}, 400, "NUL"),
        ("journal", {"from": "5/1/2026"}, 400, "2026-01-05"),
        ("report", {"from": "2026-02-01", "to": "2026-01-01"}, 400, "`to`"),
        ("report", {"format": "docx"}, 400, "'pdf'"),
        ("report", {"domain": "x"}, 400, "ai, mat, bio"),
        ("explain", {"domain": ""}, 400, "domain="),
        ("explain", {"domain": "x"}, 404, "mat"),
        ("queue", {"domain": "x"}, 404, "ai, mat, bio"),
        ("plan", {"cycle": "99"}, 404, "list of cycles"),
        ("status", {"cluster": "x"}, 404, "one of c"),
    ],
)
def test_errors_name_the_parameter_and_the_fix(client, route, query, status, fix):
    error = got(client, route, status, **query)
    assert error["parameter"] == next(iter(query)) and fix in error["fix"]


@settings(max_examples=60)
@given(
    st.sampled_from(["/api/v1/journal", "/api/v1/explain", "/api/v1/plan", "/api/v1/queue", "/journal"]),
    st.sampled_from(["domain", "from", "to", "cycle", "limit", "cluster", "lever"]),
    st.text() | st.integers().map(str) | st.datetimes().map(str),
)
def test_no_value_breaks_it(client, path, name, value):
    assert client.get(path, params={name: value}).status_code in (200, 400, 404)


def test_a_report_over_decades_without_data_is_refused(client):
    assert got(client, "report", 400, **{"from": "1970-01-02"})["parameter"] == "from"
    assert got(client, "report", 400, to="2090-01-01")["parameter"] == "to"
    assert got(client, "report", **{"from": "2026-01-01", "to": "2026-02-01"})["periods"]


def test_old_figures_are_called_stale(scene, tmp_path):
    config = tmp_path / "fairsteer.yaml"
    config.write_text(
        yaml.safe_dump({"store": f"sqlite:///{scene.url}", "cycle": "1m", "clusters": {"c": {}}})
    )
    bare, configured = scene.cycle(3).client(), scene.client(store_url=None, config_file=config)
    scene.stage.now += 1200
    assert (got(bare, "status")["stale"], got(configured, "status")["stale"]) == (False, True)
    assert "is the daemon running?" in got(configured, "status")["problem"]
    assert "stale" not in bare.get("/").text
    scene.stage.now += 1200
    assert "These figures are stale" in bare.get("/").text


def test_several_clusters(scene):
    client = scene.client()
    assert got(client, "status")["cluster"] == "c"
    Scene(scene.url, cluster="d", mode="shadow").busy().cycle()
    assert [(c["cluster"], c["mode"]) for c in got(client, "clusters")["clusters"]] == [
        ("c", "enforce"),
        ("d", "shadow"),
    ]
    assert got(client, "status", 400)["fix"].endswith("one of c, d")
    assert got(client, "journal", cluster="D")["changes"] == []
    assert got(client, "plan", 404, cluster="d", cycle=1)["parameter"] == "cycle"
    assert got(client, "report")["origin"]["clusters"] == ["c", "d"]
    assert 'href="./queue?cluster=d"' in client.get("/plan?cluster=d").text
    only = scene.client(cluster_name="d")
    assert got(only, "report")["origin"]["clusters"] == ["d"]
    assert got(only, "report", 404, cluster="c")["parameter"] == "cluster"


def keep(scene, hidden):
    kept = Kept("closed", "week\r\n1", ["c"], START, START + 7 * DAY, 1, 1, "x", "gpu", "UTC", {}, 0.012, 0.0)
    whole = json.dumps({"origin": {"users_hidden": hidden}}).encode()
    files = {("", "json"): whole, ("", "pdf"): b"whole", ("ai", "pdf"): b"of ai"}
    return ReportStore(scene.store.database, ["c"]).keep([Parcel(kept, files)], Marks(0, 0))[0].id


def test_kept_reports(scene):
    named, hidden, client = keep(scene, False), keep(scene, True), scene.client()
    listing = [(r["id"], r["formats"], r["domains"]) for r in got(client, "reports")["reports"]]
    assert listing == [(number, ["json", "pdf"], ["ai"]) for number in (hidden, named)]
    file = client.get(f"/api/v1/reports/{named}?format=pdf&domain=ai")
    assert (file.content, file.headers["content-disposition"]) == (
        b"of ai",
        'attachment; filename="week--1.pdf"',
    )
    assert got(client, f"reports/{named}", 404, format="csv")["fix"] == "ask for one of json, pdf"
    assert got(client, "reports/9", 404)["parameter"] == "id"
    assert f"./api/v1/reports/{named}?format=pdf" in client.get("/reports").text
    hiding = scene.client(hide_users=True)
    assert "may name users" in got(hiding, f"reports/{named}", 403, format="pdf", domain="ai")["error"]
    assert hiding.get(f"/api/v1/reports/{hidden}?format=pdf").content == b"whole"


def test_hidden_users_appear_nowhere(scene):
    """zelda has jobs and an account of her own name, link has only an association, and impa is staff."""
    scene.stage.accounts["zelda"] = "a0"
    scene.waits("zelda", "zelda")
    scene.stage.findings.append(Finding(Level.WARNING, "own", "a0/link has its own", "", "account_priority"))
    writer = scene.steering.writer
    for kind, name in ((Kind.ASSOCIATION, "a0/link/gpu"), (Kind.ACCOUNT, "zelda")):
        knob = Knob(kind, name, Field.PRIORITY)
        entry = writer.entry("steer", Status.APPLIED, Change(knob, 1, 2, "x", "ai", ""), f"{knob} was set")
        holding = Holding(knob, "account_priority", 1, 2, "boot")
        scene.store.journal.record([entry._replace(actor="impa")], holdings={knob: holding})
    steps = [writer.entry(action, Status.NOTED, detail="on; by impa") for action in approvals.ACTIONS]
    scene.store.journal.record(steps)
    restore.pause(writer, "impa asked")
    scene.cycle()
    routes = [
        "status",
        "clusters",
        "shares",
        "queue",
        "plan",
        "journal",
        "cycles",
        "explain?domain=ai",
        "report",
    ]
    paths = [*PAGES, "domain?domain=ai", "metrics", *(f"api/v1/{route}" for route in routes)]

    def names(client):
        answers = {path: client.get(f"/{path}").raise_for_status().text for path in paths}
        return {
            (name, path) for path, text in answers.items() for name in re.findall(r"zelda|impa|/link", text)
        }

    assert {name for name, _ in names(scene.client())} == {"zelda", "impa", "/link"}
    hiding = scene.client(hide_users=True)
    assert names(hiding) == set()
    assert got(hiding, "explain", 404, domain="zelda")["parameter"] == "domain"


def test_the_manual_has_every_route_parameter_and_key(client):
    document = client.get("/api/v1/openapi.json").json()
    manual = (Path(__file__).parents[3] / "docs" / "dashboard.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| (?:`|\*\*)([/\w{}]+)(?:`|\*\*) \|([^|]*)", manual, re.M))
    told = {name: set(re.findall(r"`(\w+)`", cell)) for name, cell in rows.items()}
    routes = {
        path: {each["name"] for each in route["get"].get("parameters", ()) if each["in"] == "query"}
        for path, route in document["paths"].items()
    }
    shapes = document["components"]["schemas"]
    records = {name: set(shape["properties"]) for name, shape in shapes.items() if "properties" in shape}
    assert told == routes | records
    assert all(map(str.isalpha, shapes)), "two records of one name are published under their modules' paths"
