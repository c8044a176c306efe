import csv
import gzip
from collections import Counter

import pytest

from fairsteer.errors import InputError
from fairsteer.policy.load import read_policy
from fairsteer.policy.matching import Matcher
from fairsteer.policy.timeline import Decision
from support.ledger import write
from support.workbooks import saved_forms

ITEMS = [
    ["sci", "Sciences", ""],
    ["ph", "Physique théorique", "sci"],
    ["opt", "Optics", "ph"],
    ["z", "Zoo", "sci"],
]
GROUPS = [["laser", "opt"], ["zebra", "z"], ["lion", "z"]]
POLICY = """
xdmod: {hierarchy: items, group_to_hierarchy: groups, %s}
domains: {sci: {share: 1}, physique-théorique: {share: 1}, own: {share: 1, groups: [lion]}}
"""
ITEM_FORMS, GROUP_FORMS = saved_forms(ITEMS), saved_forms(GROUPS)


def read(folder, items=ITEM_FORMS["clean"], groups=GROUP_FORMS["clean"], settings=""):
    (folder / "items").write_bytes(items)
    (folder / "groups").write_bytes(groups)
    decision, tables = read_policy(write(folder, POLICY % settings))
    return Matcher(Decision.from_json(decision.to_json()).policy_at(0), {}), " ".join(tables[0][1].warnings)


@pytest.mark.parametrize("form", ITEM_FORMS)
def test_a_group_belongs_to_the_nearest_domain_above_it(tmp_path, form):
    matcher, _ = read(tmp_path, ITEM_FORMS[form], GROUP_FORMS[form])
    assert [matcher.name("", group=group) for group, _ in GROUPS] == ["physique-théorique", "sci", "own"]
    assert matcher.name("laser") == "unassigned"


def test_groups_may_be_accounts_and_items_may_have_aliases(tmp_path):
    matcher, _ = read(tmp_path, settings="match: account, aliases: {Zoo: own}")
    assert [matcher.name(account) for account, _ in GROUPS] == ["physique-théorique", "own", "own"]
    assert matcher.name("", group="laser") == "unassigned"


def test_the_last_row_counts_and_what_is_lost_is_told(tmp_path):
    items = ITEM_FORMS["clean"] + b"opt,Optometry,sci\nph,,\nart,Arts,\n"
    matcher, warnings = read(tmp_path, items, b"laser,opt\nq,z\nq,ph\npaint,art\nlost,nothing")
    assert [matcher.name("", group=group) for group in ("laser", "q")] == ["sci", "physique-théorique"]
    for said in ("abbreviations opt;", "q given twice", "above the groups paint", "line 5 ('nothing')"):
        assert said in warnings


def test_a_loop_and_swapped_files_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"items, line \d, column 3: '\w+' is its own ancestor"):
        read(tmp_path, b"opt,Optics,z\nz,Zoo,opt")
    with pytest.raises(InputError, match="not swapped"):
        read(tmp_path, GROUP_FORMS["clean"], ITEM_FORMS["clean"])


@pytest.mark.parametrize(("match", "place"), [("group", 6), ("account", 5)])
def test_xdmods_own_files(tmp_path, shared_data, match, place):
    folder = shared_data / "accounting/sacct/xdmod"
    domains = {"mps": "mps", "Physics": "phy", "geo": "geo", "biological-sciences": "bio", "sbe": "sbe"}
    files = f"hierarchy: {folder}/hierarchy.csv, group_to_hierarchy: {folder}/group-to-hierarchy.csv"
    text = f"xdmod: {{{files}, match: {match}}}\ndomains:\n" + "".join(
        f"  {d}: {{share: 1}}\n" for d in domains
    )
    matcher = Matcher(read_policy(write(tmp_path, text))[0].policy_at(0), {})
    items = csv.reader((folder / "hierarchy.csv").read_text().splitlines())
    parents = {row[0]: row[2] for row in items}
    groups = dict(csv.reader((folder / "group-to-hierarchy.csv").read_text().splitlines()))

    def expected(item):
        own = [name for name, abbreviation in domains.items() if abbreviation == item]
        return own[0] if own else expected(parents[item]) if parents[item] else "unassigned"

    def found(name):
        return matcher.name(**{"account": ""} | {match: name})

    assert {group: found(group) for group in groups} == {g: expected(item) for g, item in groups.items()}
    lines = gzip.decompress((folder / "phillips.log.gz").read_bytes()).decode().splitlines()
    jobs = Counter(found(line.split("|")[place]) for line in lines)
    assert jobs == {"sbe": 4238, "biological-sciences": 31, "mps": 16}
