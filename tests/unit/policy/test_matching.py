import pytest

from fairsteer.errors import InputError
from fairsteer.policy.matching import Matcher, in_scope
from fairsteer.policy.schema import Scope
from fairsteer.policy.timeline import Decision
from support.ledger import decide

POLICY = """
domains:
  wide: {share: 1, accounts: [Mat-*, science]}
  narrow: {share: 1, accounts: [mat-dft-*, chem, no, 007]}
  named: {share: 1, accounts: [mat-dft-7, "*-gpu"]}
"""
TREE = {"science": "root", "phys": "science", "chem": "science", "lab": "chem", "x": "y", "y": "x"}
MAPPED = """
account_map: map.csv
domains:
  bio: {share: 1, accounts: [genome]}
  science: {share: 1, domains: {physics: {share: 1}, theory: {share: 1}}}
  arts: {share: 1, domains: {theory: {share: 1}}}
"""


@pytest.mark.parametrize(
    ("account", "domain"),
    [
        ("mat-1", "wide"),
        ("mat-dft-1", "narrow"),
        ("mat-dft-7", "named"),
        ("phys", "wide"),
        ("lab", "narrow"),
        ("no", "narrow"),
        ("007", "narrow"),
        ("7", "unassigned"),
        ("x", "unassigned"),
        ("", "unassigned"),
    ],
)
def test_the_most_specific_match_wins(tmp_path, account, domain):
    assert Matcher(decide(tmp_path, POLICY).policy_at(0), TREE).name(account) == domain


def test_a_bare_star_takes_only_what_is_left(tmp_path):
    matcher = Matcher(decide(tmp_path, POLICY + '  rest: {share: 1, accounts: ["*"]}').policy_at(0), TREE)
    assert [matcher.name(account) for account in ("phys", "7")] == ["wide", "rest"]


def test_a_tie_names_both_domains(tmp_path):
    with pytest.raises(
        InputError, match=r"'mat-gpu' matches '\*-gpu' in named as closely as 'mat-\*' in wide"
    ):
        Matcher(decide(tmp_path, POLICY).policy_at(0), {}).name("mat-gpu")


@pytest.mark.parametrize(
    ("partition", "qos", "counts"),
    [
        ("GPU-long", "normal", True),
        ("cpu", "normal", False),
        ("gpu-condo", "normal", False),
        ("gpu", "debug", False),
        ("gpu-condo,gpu", "normal", True),
    ],
)
def test_scope(partition, qos, counts):
    scope = Scope(partitions=["gpu*"], exclude_partitions=["gpu-condo"], exclude_qos=["debug"])
    assert in_scope(scope, partition, qos) == counts


def accounts(policy):
    return {name: domain.accounts for name, domain in policy.leaves().items() if domain.accounts}


@pytest.mark.parametrize(
    "content",
    [
        b"account,domain\nAstro,physics\nzo\xc3\xab,BIO\nastro,science/physics\ngenome,bio\n",
        b"Accounts, 2026\r\n\r\nOwner;Domain;Account\r\nx;physics; astro \r\n;;\r\ny;bio;zo\xeb\r\n",
        '"account"\t"domain"\nastro\tphysics\n# more\naccount\tdomain\nzoë\tbio'.encode("utf-16"),
    ],
)
def test_an_account_map_adds_accounts_and_is_stored_with_the_policy(tmp_path, content):
    (tmp_path / "map.csv").write_bytes(content)
    stored = Decision.from_json(decide(tmp_path, MAPPED).to_json())
    assert accounts(stored.policy_at(0)) == {"bio": ("genome", "zoë"), "science/physics": ("astro",)}


def test_an_account_map_may_name_a_domain_that_a_change_adds(tmp_path):
    (tmp_path / "map.csv").write_text("account,domain\nllm,ai\n")
    decision = decide(tmp_path, MAPPED + "changes: [{from: 2026-04-01, domains: {ai: {share: 1}}}]")
    assert [accounts(policy).get("ai") for _, policy in decision.versions] == [None, ("llm",)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,phisics", "line 2: the policy has no domain 'phisics'; did you mean 'physics'?"),
        ("a,theory", "write one of science/theory, arts/theory"),
        ("a,science", "write one of science/physics, science/theory"),
        ("a,bio\n\nA,physics", "line 4: 'a' is given to science/physics, and to bio on line 2"),
        ("genome,physics", "line 2: 'genome' is given to science/physics, and to bio in the policy"),
        ("a,", "line 2: 'a' stands alone"),
        ('"a, b",bio', "line 2: 'a, b' is not one account"),
        ("a" * 201 + ",bio", "is not one account"),
        ('"a,bio\nb,bio', "line 2: this is not valid CSV"),
    ],
)
def test_a_fault_in_an_account_map_names_its_line(tmp_path, rows, message):
    (tmp_path / "map.csv").write_text(f"account,domain\n{rows}\n")
    with pytest.raises(InputError, match=r"map\.csv") as refusal:
        decide(tmp_path, MAPPED)
    assert message in str(refusal.value)
