from datetime import date

import pytest

from fairsteer.errors import InputError
from fairsteer.policy.load import read_policy
from fairsteer.policy.timeline import Decision
from support import cli
from support.ledger import write
from support.workbooks import saved_forms, workbook

POLICY = """
account_map: {file: map, %s}
domains:
  bio: {share: 1, accounts: [genome]}
  science: {share: 1, domains: {physics: {share: 1}, theory: {share: 1}}}
  arts-and-music: {share: 1, domains: {theory: {share: 1}}}
"""
HEAD = "account,domain\n"
FORMS = saved_forms([["Account", "Domain"], ["astro", "physics"], ["zoë", "bio"], [1234, "science/physics"]])


def read(folder, content, settings="", more=""):
    (folder / "map").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_policy(write(folder, POLICY % settings + more))


def rules(folder, content, settings="", key="accounts"):
    policy = Decision.from_json(read(folder, content, settings)[0].to_json()).policy_at(0)
    lists = {name: [n for n in getattr(d, key) if n != "genome"] for name, d in policy.leaves().items()}
    return {name: " ".join(names) for name, names in lists.items() if names}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_reads_the_same(tmp_path, form):
    assert rules(tmp_path, FORMS[form]) == {"bio": "zoë", "science/physics": "astro 1234"}


def test_a_workbook_as_an_office_keeps_it(tmp_path):
    rows = [
        ["Accounts by research area"],
        [],
        ["No.", "Research Area", "Slurm Account(s)", "Project", "PI"],
        ["#1", "Physics", "astro, Cosmo;\nhep-*", "Dark matter", "Sum"],
        ["#2", None, 1234.0, "=A5"],
        ["#3", None, 42],
        [None, None, "Subtotal", 3],
        ["Life sciences follow"],
        ["#4", "Life Sciences", "total"],
        ["#5", "Arts & Music / Theory", "fugue"],
        ["#6", "bio", "-"],
        ["#7", "Staff", "ops"],
        [None, "Grand Total", "=COUNTA(C4:C12)"],
        ["Notes:"],
    ]
    sheets = {"Map": rows, "Read me": [["Ask Ann"]], "Old": [["account", "domain"], ["astro", "bio"]]}
    book = workbook(sheets, merge=["A1:E1", "B4:B7"], formats={"C6": "0000"}, hide=["Old"])
    settings = "aliases: {life sciences: bio}, ignore: Staff"
    assert rules(tmp_path, book, settings) == {
        "bio": "total",
        "science/physics": "astro cosmo hep-* 1234 0042",
        "arts-and-music/theory": "fugue",
    }
    shown = cli.text("policy", "check", tmp_path / "policy.yaml")
    assert "Account column: Slurm Account(s)" in shown
    assert "Skipped, total: Map row 7, Map row 13" in shown
    (table,) = cli.data("policy", "check", tmp_path / "policy.yaml")["tables"]
    assert (table["rows"], table["domains"]["science/physics"]) == (6, {"accounts": 5})


def test_several_sheets_are_read_only_when_named(tmp_path):
    book = workbook({name: [["account", "domain"], [name[0], "bio"]] for name in ("North site", "South")})
    with pytest.raises(InputError, match="the sheets 'North site', 'South' each hold such a table"):
        read(tmp_path, book)
    assert rules(tmp_path, book, "sheet: north site") == {"bio": "n"}
    assert rules(tmp_path, book, "sheet: [North site, South]") == {"bio": "n s"}
    with pytest.raises(InputError, match="no sheet 'East'; write one of 'North site', 'South'"):
        read(tmp_path, book, "sheet: East")


@pytest.mark.parametrize(
    ("content", "settings", "key"),
    [
        ("Project code,Field\nx,bio", "", "projects"),
        ("Unix group,Department\nx,bio", "", "groups"),
        ("Partition,Domain,Faculty\nx,bio,y", "", "queues"),
        ("Konto;Gebiet\nx;bio", "columns: {account: konto, domain: Gebiet}", "accounts"),
        ("Account,Group,Domain\ny,x,bio", "columns: {account: Account, group: Group}", "groups"),
        ("Account,Group\nx,bio", "columns: {domain: Group}", "accounts"),
        ("Domain,Account\nbio,\n,x", "fill_down: true", "accounts"),
        ("| account | domain |\n|---|---|\n| x | bio |\n# more\n|account|domain|", "", "accounts"),
        ('"Account\nname",domain\nx,bio\nX,bio\ngenome,bio', "", "accounts"),
    ],
)
def test_other_layouts(tmp_path, content, settings, key):
    assert rules(tmp_path, content, settings, key) == {"bio": "x"}


def test_a_map_may_name_a_domain_that_a_change_adds(tmp_path):
    change = "changes: [{from: 2026-04-01, domains: {ai: {share: 1}}}, {from: 2026-05-01, name: x}]"
    decision, tables = read(tmp_path, HEAD + "llm,ai\n1234.0,bio", more=change)
    assert "ai" not in decision.versions[0][1].domains
    assert [policy.domains["ai"].accounts for _, policy in decision.versions[1:]] == [("llm",)] * 2
    assert decision.policy_at(0).domains["bio"].accounts == ("genome", "1234")
    assert [table.rows for _, table in tables] == [1, 2]


def sheet(*row):
    return workbook({"Map": [["account", "domain"], row]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "a,phisics", "line 2, column 2: the policy has no domain 'phisics'; did you mean 'physics'?"),
        (HEAD + "a,theory", "write one of science/theory, arts-and-music/theory"),
        (HEAD + "a,science", "write one of science/physics, science/theory"),
        (
            HEAD + "a,bio\n\nA,physics",
            "line 4, column 1: 'a' is given to science/physics, and to bio at line 2",
        ),
        (HEAD + "genome,physics", "'genome' is given to science/physics, and to bio in the policy"),
        (HEAD + "b,bio\na,", "line 3, column 2: 'a' has no domain; fill it in, or"),
        (HEAD + "a b,bio", "'a b' is not one account"),
        (HEAD + "a" * 201 + ",bio", "is not one account"),
        (HEAD + "1.23457E+11,bio", "a rounded number"),
        (HEAD + '"a,bio\nb,bio', "line 2: this is not valid CSV"),
        ("domain,account\nbio,a,b", "line 2, column 3: 'b' is past the last heading"),
        ("domain,account\nbio;a", "no domain 'bio;a'"),
        ("a,bio", "no header names the columns `account` and `domain`"),
        ("", "the file is empty"),
        ("account,faculty,department", "'faculty', 'department' could each be the domain"),
        ("project,queue,domain", "could be matched by any of project, queue"),
        (sheet(date(2026, 3, 1), "bio"), "sheet 'Map', cell A2: the spreadsheet made this account a date"),
        (sheet("a", "=Z1"), "cell B2: '=Z1' is a formula with no saved value"),
        (sheet("a", "#N/A"), "cell B2: '#N/A' is a spreadsheet's error"),
        (sheet("#REF!", "bio"), "cell A2: '#REF!' is a spreadsheet's error"),
        (HEAD + "#REF!,bio", "'#REF!' is a spreadsheet's error"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "an XLS workbook"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "file",
)
def test_a_fault_is_named_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, content)
    assert str(refusal.value).startswith(str(tmp_path / "map"))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("heading", "settings", "warned"),
    [("Project", "", True), ("PBS project", "", False), ("Project", "columns: {project: Project}", False)],
)
def test_projects_may_be_meant_as_slurm_accounts(tmp_path, heading, settings, warned):
    ((_, table),) = read(tmp_path, f"{heading},Domain\nx,bio\n", settings)[1]
    assert ["write `columns: {account: Project}`" in text for text in table.warnings] == [True] * warned
