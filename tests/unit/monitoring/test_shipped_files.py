"""Prometheus's own tool accepts the metrics, rules and queries, and all of them speak of the same names."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from fairsteer.model.leases import Member
from fairsteer.shipped import shipped
from fairsteer.store.outbox import Status
from fairsteer.testbed.processes import call
from fairsteer.web.metric_names import METRICS, PREFIX
from support.samples import FOREIGN, HOSTILE
from support.scrapes import Scrape, keep_report
from support.stage import Stage, decision, open_store, steering

FOLDER = shipped("monitoring")
PAGE = (Path(__file__).resolve().parents[3] / "docs" / "monitoring.md").read_text(encoding="utf-8")
DASHBOARD = json.loads((FOLDER / "grafana.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
RULES = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"][0]["rules"]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
NAMES = [*HOSTILE, *FOREIGN, 'a"} 1 # help up', "ends in \\", "a\\nb"]


@pytest.fixture(scope="module")
def scrape(tmp_path_factory):
    """Of a cluster about which everything is known, and whose domains have the worst of names."""
    store, accounts = open_store(tmp_path_factory.mktemp("scrape")), [f"a{n}" for n in range(len(NAMES))]
    stage = Stage(names=accounts)
    for account in accounts:
        stage.ran(account, 1)
        stage.waits(account)
    domains = {name: {"share": 1, "accounts": [a]} for name, a in zip(NAMES, accounts, strict=True)}
    daemon = steering(stage, store, policy=decision(domains))
    daemon.cycle()
    store.leases.take(store.leases.opened(), Member("t", "host:1", "host:/state"), 3600)
    keep_report(store, stage.now, Status.PENDING)
    yield Scrape([store], daemon.config, stage.now)
    store.database.close()


def named_in(text):
    return set(re.findall(rf"(?<![:\w]){PREFIX}\w+", text))


def test_promtool_finds_no_fault_in_the_metrics(promtool, scrape):
    call([promtool, "check", "metrics"], os.environ, input=scrape.text)


def test_names_stay_as_they_are(scrape):
    assert set(scrape.by("domain_delivered_ratio", "domain")) == set(NAMES)


def test_every_metric_appears_with_its_labels(scrape):
    found = {(sample.name, frozenset(sample.labels)) for sample in scrape.samples}
    assert found == {(PREFIX + name, frozenset(spec.labels)) for name, spec in METRICS.items()}


@pytest.mark.parametrize("file", ["alerts.yaml", "alerts.test.yaml", "grafana.json"])
def test_the_metrics_that_a_file_names_exist(scrape, file):
    assert set() < named_in((FOLDER / file).read_text()) <= scrape.names


def test_selectors_use_only_labels_that_the_metric_has():
    text = json.dumps(DASHBOARD).replace('\\"', '"') + (FOLDER / "alerts.test.yaml").read_text()
    selectors = re.findall(rf"{PREFIX}(\w+){{(.*?)}}", text)
    assert len(selectors) > len(QUERIES)
    for name, matchers in selectors:
        assert set(re.findall(r"(\w+)=", matchers)) <= set(METRICS[name].labels), name


def test_the_manual_has_every_metric_and_alert(scrape):
    assert named_in(PAGE) == scrape.names
    rows = dict(re.findall(r"^\| `(Fairsteer\w+)` \| (\w+, \w+) \|", PAGE, re.M))
    assert rows == {name: f"{rule['labels']['severity']}, {rule['for']}" for name, rule in ALERTS.items()}


def test_the_scrape_example_and_its_rules_are_valid(promtool, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "monitoring")
    (folder / "fairsteer.token").write_text("a token")
    assert f"{len(RULES)} rules found" in call(
        [promtool, "check", "config", folder / "prometheus.yaml"], os.environ
    )
    call([promtool, "check", "rules", folder / "alerts.yaml"], os.environ)


def test_each_alert_fires_when_it_should_and_only_then(promtool):
    cases = FOLDER / "alerts.test.yaml"
    assert set(re.findall(r'alertname="(\w+)"', cases.read_text())) == set(ALERTS)
    call([promtool, "test", "rules", cases], os.environ, timeout=300)


def test_every_query_of_the_dashboard_parses(promtool, tmp_path):
    variables = {variable["name"] for variable in DASHBOARD["templating"]["list"]}
    assert set(re.findall(r"\${?(\w+)", json.dumps(DASHBOARD))) == variables | {"__interval", "__all"}
    rules = [
        {"record": f"q{n}", "expr": query.replace("$__interval", "1h")} for n, query in enumerate(QUERIES)
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(QUERIES)} rules found" in call(
        [promtool, "check", "rules", tmp_path / "rules.yaml"], os.environ
    )
