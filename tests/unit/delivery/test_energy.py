"""`reports.energy`: in the reports that the daemon keeps, in `report`, in `doctor` and on the dashboard."""

import io
import json
import re

import pytest
from openpyxl import load_workbook

from fairsteer.model.findings import Level
from fairsteer.model.times import DAY, iso
from fairsteer.service.reporting_checks import check_reporting
from fairsteer.service.sources import Sources
from fairsteer.store.reports import WHOLE
from fairsteer.web.access import Access
from fairsteer.web.app import create_app
from fairsteer.web.centre import Centre
from support import cli
from support.dashboard import client_of, got
from support.office import CLOSE, Office
from support.stage import DOMAINS, START, decision

NAMED = {"nodes_file": "nodes.yaml", "power": "meter.csv", "carbon": "grid.csv"}
MODELLED = {name: 0.325 * gpus for name, gpus in DOMAINS.items()}
"""Each ran for an hour. A GPU draws 250 W, and an eighth of 600 W."""


def daily(column, value, days=8):
    return "\n".join([f"time,{column}", *(f"{iso(START + n * DAY)},{value}" for n in range(days))])


def metered(office, **files):
    texts = {
        "nodes.yaml": "nodes: {n: {gpus: 8}}",
        "meter.csv": daily("kw", 10),
        "grid.csv": daily("carbon", 200),
    }
    for name, text in texts.items():
        office.file.with_name(name).write_text(text)
    office.configure(formats="xlsx", energy=files or NAMED)
    return office


def kept(office):
    office.round(CLOSE)
    files = office.reports.files(office.reports.kept()[-1].id, WHOLE)
    return json.loads(files["json"]), load_workbook(io.BytesIO(files["xlsx"]))


def dashboard(office):
    return client_of(create_app(Centre(Sources(config_file=office.file), clock=lambda: office.now), Access()))


def kwh(energy):
    return {domain["name"]: domain["kwh"] for domain in energy["domains"]}


@pytest.mark.parametrize("name", NAMED.values())
def test_a_report_is_not_written_over_a_configured_file(office, name):
    path = metered(office).file.with_name(name)
    before, result = (
        path.read_text(),
        cli.run("report", "--config", office.file, "--format", "csv", "-o", path),
    )
    assert "is also an input" in result.err and path.read_text() == before


def test_a_kept_report_and_its_workbook_split_the_meters_week(office):
    report, book = kept(metered(office))
    assert (report["energy"]["kwh"], report["energy"]["carbon_kg"]) == (1680, 336)
    header, *rows = book["Energy"].values
    assert header == ("Domain", "Energy, kWh", "CO2, kg", "Part of all energy", "Basis")
    parts = {name: gpus / sum(DOMAINS.values()) for name, gpus in DOMAINS.items()}
    assert rows == [
        pytest.approx((n, 1680 * part, 336 * part, part, "measured")) for n, part in parts.items()
    ]
    summary = {row[0]: row[1] for row in book["Summary"].values}
    assert "Energy and carbon (measured)" in summary and summary["All jobs, kWh"] == 1680
    assert cli.data(*report["origin"]["command"].split()[1:])["energy"] == report["energy"]


def test_without_a_meter_it_is_modelled_and_without_the_key_it_is_absent(office):
    assert 'href="./energy"' not in dashboard(office).get("/").text
    assert got(dashboard(office), "energy")["basis"] is None
    report, book = kept(metered(office, nodes_file="nodes.yaml"))
    assert kwh(report["energy"]) == pytest.approx(MODELLED)
    assert [(row[1], row[3]) for row in book["Energy"].values][1:] == [
        pytest.approx((amount, "modelled")) for amount in MODELLED.values()
    ]
    assert 'href="./energy"' in dashboard(office).get("/").text


@pytest.mark.parametrize("text", [None, "time,other\n2026-01-05T00:00Z,-1\n"])
@pytest.mark.parametrize(
    ("key", "left"), [("nodes_file", None), ("power", ("modelled", True)), ("carbon", ("measured", False))]
)
def test_a_file_that_cannot_be_used_is_told_of_and_holds_nothing_back(office, key, left, text):
    file = metered(office).file.with_name(NAMED[key])
    assert [f.level for f in check_reporting(office.site.config.reports, decision(), START)] == [Level.OK]
    file.write_text(text) if text else file.unlink()
    _, finding = check_reporting(office.site.config.reports, decision(), START)
    assert finding.level is Level.WARNING and str(file) in finding.message and key in finding.fix
    assert str(file) in dashboard(office).get("/energy").text
    report, _ = kept(office)
    energy = report["energy"]
    assert (energy and (energy["basis"], energy["carbon_kg"] is not None)) == left
    assert sum(str(file) in warning for warning in report["warnings"]) == 1


def test_the_dashboard_has_the_period_so_far_and_follows_the_meter(office):
    client = dashboard(metered(office))
    energy = got(client, "energy")
    assert (energy["basis"], energy["kwh"], energy["carbon_kg"]) == ("measured", 240, 48)
    assert kwh(energy) == kwh(got(client, "report", format="json")["energy"])
    assert "kWh, measured" in client.get("/energy").text
    office.file.with_name("meter.csv").write_text(daily("kw", 10, days=2))
    office.move(START + 4 * DAY)
    energy = got(client, "energy")
    assert (energy["basis"], energy["measured_share"], energy["kwh"]) == ("partly measured", 0.5, 480)


def test_one_cluster_of_two_is_not_charged_the_whole_meter(tmp_path):
    office = metered(Office(tmp_path, clusters=("c", "d")))
    both, one = (cli.data("report", "--config", office.file, *more) for more in ((), ("--cluster", "c")))
    assert (both["energy"]["kwh"], kwh(one["energy"])) == (240, pytest.approx(MODELLED))
    assert any("the meter counts for" in warning for warning in one["warnings"])
    office.database.close()


def test_the_configured_tables_are_read_alike_in_any_timezone(office):
    metered(office)
    for name in ("meter.csv", "grid.csv"):
        file = office.file.with_name(name)
        file.write_text(re.sub(r"Z|\+00:00", "", file.read_text()))
    report = cli.data("report", "--config", office.file, "--timezone", "America/Denver")
    assert report["energy"] == got(dashboard(office), "report", format="json")["energy"]
    assert (report["energy"]["kwh"], report["energy"]["carbon_kg"]) == (240, 48)
    assert not any("grid.csv" in warning for warning in report["warnings"])


def test_a_column_of_words_is_passed_over_unless_it_may_tell_rows_apart(office):
    meter = metered(office).file.with_name("meter.csv")
    meter.write_text(daily("room,kw", "north,10"))
    meter.with_name("grid.csv").write_text(daily("carbon,source", "200,estimated"))
    energy = got(dashboard(office), "energy")
    assert (energy["basis"], energy["kwh"], energy["carbon_kg"]) == ("measured", 240, 48)
    meter.write_text("\n".join(daily("room,kw", f"{room},10") for room in ("north", "south")))
    energy = got(dashboard(office), "energy")
    assert energy["basis"] == "modelled" and "'north' is not a number" in energy["warnings"][0]
