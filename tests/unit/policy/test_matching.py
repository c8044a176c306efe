import pytest

from fairsteer.errors import InputError
from fairsteer.policy.matching import Matcher, in_scope
from fairsteer.policy.schema import Scope
from support.ledger import decide

POLICY = """
domains:
  wide: {share: 1, accounts: [Mat-*, science]}
  narrow: {share: 1, accounts: [mat-dft-*, chem, no, 007]}
  named: {share: 1, accounts: [mat-dft-7, "*-gpu"]}
"""
TREE = {"science": "root", "phys": "science", "chem": "science", "lab": "chem", "x": "y", "y": "x"}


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
