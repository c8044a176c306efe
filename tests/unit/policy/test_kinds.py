import re
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.policy.load import policy_doubts, unmatched_rules
from fairsteer.policy.matching import Matcher
from fairsteer.policy.rulebook import Rulebook
from fairsteer.policy.schema import GpuWeights
from fairsteer.policy.timeline import Decision
from support.ledger import TWO, decide

POLICY = """
domains:
  rest: {share: 1, groups: ["*"]}
  q: {share: 1, queues: [GPU-*, same]}
  g: {share: 1, groups: [staff, same, "*-x"]}
  p: {share: 1, projects: [p0*, same], groups: [x-*]}
  a: {share: 1, accounts: [science, same]}
"""


@pytest.mark.parametrize(
    ("job", "domain"),
    [
        (("phys", "p01", "staff", "gpu-a"), "a"),
        (("other", "p01", "staff", "gpu-a"), "p"),
        (("other", "", "staff", "gpu-a"), "g"),
        (("", "z", "z", "Gpu-A"), "q"),
        (("", "", "", "cpu,gpu-a"), "q"),
        (("", "", "same", "same"), "g"),
        (("staff", "science", "p01", "cpu"), "rest"),
        (("",), "rest"),
    ],
)
def test_account_then_project_then_group_then_queue_then_the_star(tmp_path, job, domain):
    policy = Decision.from_json(decide(tmp_path, POLICY).to_json()).policy_at(0)
    assert Matcher(policy, {"phys": "science"}).name(*job) == domain


def test_ties_name_both_domains(tmp_path):
    with pytest.raises(InputError, match=r"group 'x-x' matches '\*-x' in g as closely as 'x-\*' in p"):
        Matcher(decide(tmp_path, POLICY).policy_at(0), {}).index("", group="x-x")
    for rule in ('queues: ["*"]', "groups: [Staff]"):
        with pytest.raises(InputError, match=r"is in both \w+ and z"):
            decide(tmp_path, POLICY + f"  z: {{share: 1, {rule}}}")


def test_a_domain_needs_no_accounts_if_it_matches_otherwise(tmp_path):
    decision = decide(tmp_path, POLICY)
    matcher = Matcher(decision.policy_at(0), {})
    assert matcher.fields == {"account", "project", "group", "queue"}
    assert Matcher(decide(tmp_path, TWO).policy_at(0), {}).fields == {"account"}
    assert policy_doubts(decision) == []
    assert unmatched_rules(decision.policy_at(0), matcher, set()) == [
        "no account belongs to domain a; it lists science, same"
    ]


PATTERNS = st.lists(st.sampled_from(["a", "b", "ab", "*", "?", "[ab]", "[!a]"]), min_size=1, max_size=4)


@given(st.lists(PATTERNS.map("".join).filter("*".__ne__), unique=True), st.text("ab", min_size=1, max_size=5))
def test_the_index_agrees_with_trying_every_rule(rules, name):
    scores = {
        index: 99 if rule == name else len(re.sub(r"\[.*?]|[*?]", "", rule))
        for index, rule in enumerate(rules)
        if fnmatchcase(name, rule)
    }
    best = [index for index in scores if scores[index] == max(scores.values())]
    book = Rulebook("account", tuple((f"d{index}", (rule,)) for index, rule in enumerate(rules)))
    if len(best) > 1:
        with pytest.raises(InputError, match="as closely as"):
            book.first([name])
    else:
        assert book.first([name]) == (best[0] if best else None)


def test_a_cluster_overrides_only_the_weights_that_it_gives(tmp_path):
    weights = "gpu_weights: {types: {h100: 2, t4: 1/4}, default: 3, shard: 1/8, clusters: {Old: {%s}}}"
    decision = decide(tmp_path, TWO + weights % "types: {H100: 5}, default: 1, shard: 0")
    stored = Decision.from_json(decision.to_json())
    assert stored.policy_at(0).weights_on("OLD") == GpuWeights(types={"h100": 5, "t4": 0.25})
    common = GpuWeights(types={"h100": 2, "t4": 0.25}, default=3, shard=0.125)
    assert stored.policy_at(0).weights_on("new") == common
    without = decide(tmp_path, TWO + weights % "types: {H100: 5}, shard: 0")
    assert without.policy_at(0).weights_on("old").default == 3
    assert stored.digest == decision.digest != without.digest
