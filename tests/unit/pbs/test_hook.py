"""The hook's matching against the policy's own, and the shipped examples. A real PBS runs it in tests/pbs."""

import ast
import json
import runpy
import sys
from unittest import mock

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.model.knobs import domain_tag
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED, Policy
from fairsteer.schedulers.pbs.formula import EMPTY_TABLE, Formula
from fairsteer.settings.config import load_config
from fairsteer.shipped import shipped
from support import cli

HOOKS = shipped("pbs-conf") / "hooks"
with mock.patch.dict(sys.modules, pbs=mock.Mock(hook_config_filename="")):
    HOOK = runpy.run_path(str(HOOKS / "fairsteer.py"))

rules = st.sampled_from(["a", "ab", "B", "a*", "*b", "ab*", "*a*", "a?", "[ab]b", "*"])
claims = st.dictionaries(
    st.tuples(st.sampled_from(["accounts", "projects", "groups"]), rules),
    st.sampled_from("xyz"),
    min_size=1,
    max_size=5,
)
names = st.text("abAB", max_size=3)


@given(claims, st.lists(st.tuples(names, names, names), min_size=5, max_size=5))
def test_the_hook_puts_a_job_where_the_policy_does(claims, jobs):
    domains = {}
    for (kind, rule), domain in claims.items():
        domains.setdefault(domain, {"share": 1}).setdefault(kind, []).append(rule)
    try:
        matcher = Matcher(Policy.model_validate({"version": 1, "period": "month", "domains": domains}), {})
        expected = [
            matcher.name(account or project or group, project, group) for account, project, group in jobs
        ]
    except (InputError, ValueError):
        assume(False)
    table = json.loads(json.dumps(matcher.outline()))
    tags = [0 if name == UNASSIGNED else domain_tag(name) for name in expected]
    assert [HOOK["domain_tag"](table, *job) for job in jobs] == tags


def test_members_are_users_groups_or_anybody():
    members = {"x": ["ann"], "y": ["@root"], "open": ["*"]}
    allowed = {
        (u, n)
        for u in ("ann", "root")
        for n in (*members, "root", "X", "\0")
        if HOOK["may_name"](u, n, members)
    }
    assert allowed == {("ann", "x"), ("root", "y"), ("ann", "open"), ("root", "open"), ("root", "root")}


def test_a_tag_never_changes():
    """Waiting jobs and the formula hold tags across an upgrade."""
    assert domain_tag("materials") == 601981624


def test_the_hook_keeps_to_python_3_6():
    assert ast.parse((HOOKS / "fairsteer.py").read_text(), feature_version=(3, 6)).body


def test_the_example_is_a_configuration_for_which_the_hooks_can_be_written(tmp_path):
    config = shipped("pbs-conf") / "fairsteer.yaml"
    assert load_config(config).cluster.levers.chosen() == ["domain_priority"]
    made = cli.data("pbs", "hook", "--config", config, "--dir", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(made["files"])
    assert json.loads((tmp_path / "fairsteer.json").read_text())["members"]["dft"] == ["ann", "@chemists"]
    formula = Formula((shipped("pbs-conf") / "server.qmgr").read_text().split('"')[1])
    assert (formula.table, formula.spares_other_jobs, formula.other_terms) == ({}, True, [])


@pytest.mark.parametrize(
    ("pbs", "barred"),
    [("{}", "no-group, plasma"), ("{members: {Plasma: [ann]}}", "no-group"), ("{membership: elsewhere}", "")],
)
def test_names_that_nobody_could_use_are_told_before_the_hook_is_installed(tmp_path, pbs, barred):
    domain = "{share: 1, accounts: [root, no-group, mat-*], projects: [plasma], groups: [other]}"
    (tmp_path / "policy.yaml").write_text(f"version: 1\nperiod: month\ndomains: {{a: {domain}}}\n")
    (config := tmp_path / "fairsteer.yaml").write_text(f"clusters:\n  c: {{scheduler: pbs, pbs: {pbs}}}\n")
    said = " ".join(cli.run("pbs", "hook", "--config", config, "--dir", tmp_path).err.split())
    assert said.partition("every job that names ")[2].partition(";")[0].replace(" and ", ", ") == barred


@pytest.mark.parametrize(
    ("text", "spares", "others"),
    [
        (f"job_priority + (ngpus>0)*{EMPTY_TABLE} - ncpus", True, ["job_priority", "-ncpus"]),
        (f"10 * (ngpus > 0) * {EMPTY_TABLE}", True, [f"10*(ngpus>0)*{EMPTY_TABLE}"]),
        (f"(ngpus>0)*ncpus + {EMPTY_TABLE}", False, ["(ngpus>0)*ncpus"]),
    ],
)
def test_the_term_is_found_anywhere_in_the_sites_formula(text, spares, others):
    assert (Formula(text).spares_other_jobs, Formula(text).other_terms) == (spares, others)


@pytest.mark.parametrize("text", ["", "ncpus - 1", "5 if ncpus else 3", "ncpus > 1", "ncpus or 2"])
def test_the_term_that_doctor_adds_counts_for_every_job(text):
    names = {"ncpus": 4, "fairsteer_points": 100}
    assert eval(Formula(text).plus("fairsteer_points"), names) == eval(text or "0", names) + 100


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ("{scheduler: pbs, levers: [account_priority]}", "with pbs, use domain_priority"),
        ("{scheduler: PBS, levers: {loans: {qos: x}}}", "with pbs, remove it"),
        ("{scheduler: pbs, levers: {gpu_caps: {qos: {a: b}}}}", "PBS has no QOS"),
        ("{levers: [domain_priority]}", "needs `scheduler: pbs`; with slurm, use account_priority"),
        ("{pbs: {conf: /etc/pbs.conf}}", "no effect without `scheduler: pbs`"),
        ("{scheduler: pbs, pbs: {conf: pbs.conf}}", "write the whole path"),
        ("{}", "only PBS takes hooks"),
    ],
)
def test_settings_of_the_other_scheduler_are_refused(tmp_path, cluster, said):
    (config := tmp_path / "fairsteer.yaml").write_text(f"clusters:\n  c: {cluster}\n")
    assert said in cli.refusal("pbs", "hook", "--config", config, "--dir", tmp_path / "hook")
    assert not (tmp_path / "hook").exists()


def test_release_needs_no_valid_members_and_replays_take_the_nearest_levers(tmp_path):
    cluster = "{scheduler: pbs, pbs: {conf: /x, members: 5}, levers: [no_such]}"
    (config := tmp_path / "fairsteer.yaml").write_text(f"clusters:\n  c: {cluster}\n")
    assert str(load_config(config, essentials=["c"]).cluster.pbs.conf) == "/x"
    levers = "{domain_priority: {top: 50}, queue_priority: {queues: {a: q}}}"
    config.write_text(f"clusters:\n  c: {{scheduler: pbs, levers: {levers}}}\n")
    simulated = load_config(config).cluster.levers.on_slurm()
    assert (simulated.account_priority.top, simulated.partition_priority.partitions) == (50, {"a": "q"})
