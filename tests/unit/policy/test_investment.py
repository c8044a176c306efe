from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.policy.tables.amounts import readings
from fairsteer.policy.timeline import Decision
from support import cli
from support.ledger import column, decide
from support.workbooks import SHEET, edited, saved_forms, workbook

DOMAINS = "domains: {a: {accounts: [a]}, bé: {accounts: [b]}}\n"
WANTED = {"a": (10, 20, 30), "bé": (1200.5, 0, 60)}
WIDE = [["Domain", 2023, 2024, 2025], ["a", 10, 20, 30], ["bé", 1200.5, 0, 60]]
FORMS = saved_forms(WIDE)


def load(folder, content, settings="", domains=DOMAINS):
    (folder / "money").write_bytes(content.encode() if isinstance(content, str) else content)
    decision = decide(folder, f"investment_table: {{file: money, {settings}}}\n{domains}")
    stored = Decision.from_json(decision.to_json())
    assert stored.digest == decision.digest
    return stored


def figures(folder, content, settings=""):
    return {name: d.investment for name, d in load(folder, content, settings).policy_at(0).domains.items()}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_reads_the_same(tmp_path, form):
    assert figures(tmp_path, FORMS[form]) == WANTED


GRANTS = [
    ["Awards"],
    ["Faculty", "Title", "Start date", "Amount awarded (€)"],
    ["a", "Total synthesis of taxol", date(2023, 5, 1), 4],
    [None, "Sum rules", "31/12/2023", 6],
    [None, "Shared", date(2024, 1, 1), 20],
    [None, "Its second PI", date(2024, 1, 1)],
    [None, "x", 2025, 30],
    [None, "Subtotal", None, "=SUM(D3:D7)"],
    ["bé", "x", "FY23", "€1.300,50"],
    ["bé", "Returned", "2022/23", "(100)"],
    ["bé", "x", 2025, 60],
    ["bé", "Too old", 2022, 999],
    ["bé Total", None, None, 2259.5],
]
LAYOUTS = {
    "long": ("domain,year,amount\na,2025,30\na,2024,20\na,2023,10\nbé,2023,1200.5\nbé,2025,60", ""),
    "more years": (
        "Field;FY22;FY23;Funding 2024 (EUR);2024/25;2026;Staff 2025;Total\n"
        "a;n/a;10;20;30;0,00;7;60\nbé;1;1.200,50 €;-;60;;7;1261\nTOTAL;1;2;3;4",
        "",
    ),
    "two header rows": ("Domain,Investment,,\n,2023,2024,2025\na,10,20,30\nbé,1200.5,,60", ""),
    "merged header": (
        workbook({"S": [["Domain", "Investment"], [None, *WIDE[0][1:]], *WIDE[1:]]}, ["A1:A2", "B1:D1"]),
        "",
    ),
    "bare total": ("domain,2023,2024,2025\na,10,20,30\nbé,1200.5,0,60\n,1210.5,20,90", "fill_down: true"),
    "bare subtotal": (
        workbook({"S": [WIDE[0], ["a", 4, 20], [None, 6, 0, 30], [None, 10, 20, 30], WIDE[2]]}, ["A2:A4"]),
        "",
    ),
    "chosen years": (
        "domain,2019,2021,2023,2025\na,10,20,30,tbd\nbé,1200.5,0,60,",
        "years: [2019, 2021, 2023]",
    ),
    "named columns": (
        "Who,Plan 2023,Real 2023,Real 2024,Real 2025\na,9,10,20,30\nbé,9,1200.5,0,60",
        "columns: {domain: Who, amount: [Real 2023, Real 2024, Real 2025]}",
    ),
    "grants": (workbook({"S": GRANTS}, ["A3:A8", "D5:D6"]), ""),
    "a sheet a year": (
        workbook(
            {f"FY{WIDE[0][n]}": [["Domain", "Amount"], *(r[::n][:2] for r in WIDE[1:])] for n in (1, 2, 3)}
        ),
        "sheet: [FY2025, FY2023, FY2024]",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_the_same(tmp_path, layout):
    assert figures(tmp_path, *LAYOUTS[layout]) == WANTED


@pytest.mark.parametrize(
    ("text", "other", "settings", "value"),
    [
        ("1,200", "2.5", "", 1200),
        ("1,200", "2,5", "", 1.2),
        ("1.200", "1.000.000", "", 1200),
        ("1.200", "7", "decimal: comma", 1200),
        ("1.200", "7", "decimal: point", 1.2),
        ("$1,200", "7", "", 1200),
        ("0,125", "7", "", 0.125),
        ("CHF 1\u2019200.-", "7", "", 1200),
        ("1\u202f200,5 kr", "7", "", 1200.5),
        ("₹12,34,567", "7", "", 1234567),
        ("£1.5M", "250k", "", 1.5e6),
        ("1.200E+03", "7", "", 1200),
        ("1.2E+06", "$ -", "", 1.2e6),
    ],
)
def test_a_figure_is_read_as_the_table_shows(tmp_path, text, other, settings, value):
    assert figures(tmp_path, f"domain;amount\na;{text}\nbé;{other}", settings)["a"] == (value,)


@given(
    st.integers(0, 10**14),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["%s", "$%s", "%s EUR"]),
)
def test_a_sum_with_cents_has_one_reading(cents, marks, form):
    text = f"{Decimal(cents) / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert set(readings(form % text).values()) == {Decimal(cents) / 100}


def test_the_table_sets_the_targets_and_check_shows_it(tmp_path):
    rows = [["Domain", 2023, 2024, 2025, "Priority"], ["a", 10, 20, 30, 0.25], ["bé", 90, None, 90, "75%"]]
    load(tmp_path, workbook({"S": rows}, formats={"E2": "0%"}), domains=DOMAINS + "blend: {usage: 0}")
    path = tmp_path / "policy.yaml"
    assert column(cli.data("policy", "targets", path), "target_share") == pytest.approx([0.25, 0.75])
    checked = cli.run("policy", "check", path)
    assert checked.out.splitlines()[-2].split() == ["a", "10", "20", "30", "25"]
    assert "bé has nothing for 2024, which counts as 0" in " ".join(checked.err.split())


def test_an_outer_domain_gets_the_sum_and_written_priorities_stand(tmp_path):
    domains = "domains: {s: {priority: 1, domains: {a: , b: }}, c: {priority: 2}}"
    table = "domain,amount,priority\na,1,high\nb,2,low\nc,4,low"
    policy = load(tmp_path, table, domains=domains).policy_at(0)
    assert [(d.investment, d.priority) for d in policy.domains.values()] == [((3,), 1), ((4,), 2)]
    assert policy.leaves()["s/b"].investment == (2,)


def test_a_change_may_move_the_years(tmp_path):
    change = "changes: [{from: 2026-01-01, investment_table: {years: 2025}}]"
    decision = load(tmp_path, FORMS["clean"], "years: [2023, 2024]", DOMAINS + change)
    assert [policy.domains["a"].investment for _, policy in decision.versions] == [(10, 20), (30,)]


def formula(saved):
    book = workbook({"S": [["domain", "amount"], ["a", "=2+3"], ["bé", 1]]})
    return edited(book, SHEET, lambda xml: xml.replace(b"<v />", saved).replace(b"<v></v>", saved))


def test_a_formula_gives_its_saved_value(tmp_path):
    assert figures(tmp_path, formula(b"<v>5</v>"))["a"] == (5,)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("domain;amount\na;1,200\nbé;7", "line 2, column 2: '1,200' could be 1.2 or 1200; set `decimal"),
        ("domain;2024;2025\na;1.200;1,5\nbé;1.5", "'1.200' could be 1.2 or 1200"),
        ("domain,amount\na,1,200\nbé,7", "'200' is past the last heading"),
        ("domain,2024,2025\na,1,200,\nbé,7,", "line 2: it has 4 fields, and the header 3"),
        ("domain;amount\na;tbd", "'tbd' is not a number"),
        ("domain;amount\na;1,2,3", "'1,2,3' is not a number"),
        ("domain;amount\na;1e99", "is over 1e15"),
        ("domain;amount\na;$5\nbé;€5", "'€5' is in EUR, but earlier figures are in USD"),
        ("domain;amount;currency\na;5;USD\nbé;5;GBP", "'GBP' is in GBP"),
        ("domain;2024 (k€);2025 (€)\na;5;5", "is in plain units, but earlier figures are in thousands"),
        ("domain;amount\na;-5\nbé;7", "sum for a is -5.00"),
        ("domain;amount\na;5", "line 2, domains.bé: "),
        ("domain;amount\na;5\nc;5", "line 3, column 1: the policy has no domain 'c'"),
        ("domain;amount\na;5\nbé;5\n;11", "'11' has no domain"),
        ("domain;amount", "it holds no amounts"),
        ("domain;year;amount\na;2023-2025;5", "'2023-2025' is not one year"),
        ("domain;year;amount\na;;5", "the year is blank"),
        ("domain;2024 (plan);2024\na;1;2", "are both for 2024"),
        ("domain;amount;priority\na;1;2\na;1;3", "a has the priority 3 here and 2 above"),
        ("domain;money\na;1", "no header names the columns"),
        (formula(b""), "sheet 'S', cell B2: '=2+3' is a formula with no saved value"),
        (formula(b"<v>0</v>"), "'=2+3' is a formula with no saved value"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "file",
)
def test_a_fault_is_named_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match="money") as refusal:
        load(tmp_path, content)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "domains", "message"),
    [
        ("years: 2020", DOMAINS, "no amounts for 2020; choose among 2023, 2024, 2025"),
        ("decimal: comma", DOMAINS, "'1200.5' does not fit `decimal: comma`"),
        ("aliases: {x: y}", DOMAINS, "line 1, investment_table.aliases.x: there is no such domain as 'y'"),
        ("colums: {}", DOMAINS, "did you mean 'columns'?"),
        ("columns: {year: When}", DOMAINS, "no header names"),
        ("", "domains: {a: {investment: 1}, bé: }", "gives it too; keep one of them"),
        ("", "domains: {a: {share: 1}, bé: {share: 1}}", "no domain uses it"),
    ],
)
def test_a_setting_that_does_not_fit_the_table(tmp_path, settings, domains, message):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, FORMS["clean"], settings, domains)
    assert message in str(refusal.value)
