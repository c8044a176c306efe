import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pydantic import ValidationError

from fairsteer.policy.load import load_policy
from fairsteer.policy.schema import Policy
from fairsteer.policy.targets import compute_targets
from fairsteer.policy.timeline import Decision
from fairsteer.shipped import shipped
from support.ledger import decide, epoch


def shares(decision, when="2026-01-07", **history):
    term = decision.term_at(epoch(when))
    return {name: t.share for name, t in compute_targets(term.policy, term.span, **history).items()}


@pytest.mark.parametrize(
    ("domains", "expected"),
    [
        ("a: {share: 34}, b: {share: 6}", [0.85, 0.15]),
        ("a: {share: 75%}, b: {share: 25%}, c: {share: 0}", [0.75, 0.25, 0]),
        ("a: {share: 1/3}, b: {share: 1}", [0.25, 0.75]),
        ("a: {share: 6}, b: {share: 3}, c: {share: 1, floor: 40%}", [0.4, 0.2, 0.4]),
        ("a: {share: 6, ceiling: 20%}, b: {share: 3}, c: {share: 1}", [0.2, 0.6, 0.2]),
        ("a: {share: 6, ceiling: 20%}, b: {share: 3, ceiling: 50%}, c: {share: 1}", [0.2, 0.5, 0.3]),
        # What a's ceiling frees lifts c clear of its floor.
        ("a: {share: 6, ceiling: 20%}, b: {share: 3}, c: {share: 1, floor: 15%}", [0.2, 0.6, 0.2]),
        ("a: {share: 1}, b: {share: 0, floor: 0.1}", [0.9, 0.1]),
        ("a: {hours: 3000}, b: {hours: 1000}", [0.75, 0.25]),
        # (2/8 + 1/2 + 9/10) / 3
        (
            "a: {investment: [1, 2, 3], priority: 5, usage: 9}, b: {investment: 6, priority: 5, usage: 1}",
            [0.55, 0.45],
        ),
        (
            "a: {share: 3, domains: {x: {share: 9}, y: {share: 1, floor: 20%}}}, b: {share: 1}",
            [0.6, 0.15, 0.25],
        ),
    ],
)
def test_known_targets(tmp_path, domains, expected):
    assert list(shares(decide(tmp_path, f"domains: {{{domains}}}")).values()) == pytest.approx(expected)


def test_a_blend_takes_its_weights_and_past_usage(tmp_path):
    decision = decide(
        tmp_path,
        """
        blend: {investment: 2, priority: 1, usage: 1}
        domains: {a: {investment: 1, priority: 1}, b: {investment: 3, priority: 1}}
        """,
    )
    assert shares(decision, past_usage={"a": 80, "b": 20})["a"] == pytest.approx((0.5 + 0.5 + 0.8) / 4)
    assert shares(decision)["a"] == pytest.approx((0.5 + 0.5) / 3)


def test_a_parents_past_usage_is_its_childrens(tmp_path):
    text = "domains: {a: {priority: 1, domains: {x: {share: 1}, y: {share: 1}}}, ab: {priority: 1}}"
    result = shares(decide(tmp_path, text), past_usage={"a/x": 60, "a/y": 30, "ab": 10})
    assert result == pytest.approx({"a/x": 0.35, "a/y": 0.35, "ab": 0.3})


def test_the_shipped_policies():
    six = shares(load_policy(shipped("policies") / "six-domains.yaml"))
    assert list(six.values()) == pytest.approx([0.39, 0.34, 0.18, 0.06, 0.02, 0.01])
    university = load_policy(shipped("policies") / "university.yaml")
    assert shares(university)["science/physics"] == pytest.approx(0.45 * 3 / 7)
    assert shares(university)["engineering/computing"] == pytest.approx(0.35 * 0.6)
    assert shares(university, "2027-04-02")["medicine"] == pytest.approx(25 / 110)


AWARD = """
period: week
timezone: Europe/Berlin
capacity: 10
domains: {a: {hours: HOURS}, b: {share: 2}, c: {share: 1}}
"""


def test_an_award_comes_first_and_shares_divide_the_rest(tmp_path):
    result = shares(decide(tmp_path, AWARD.replace("HOURS", "420")))
    assert result == pytest.approx({"a": 420 / 1680, "b": 0.5, "c": 0.25})


def test_an_award_is_pro_rata_in_a_period_that_a_change_splits(tmp_path):
    decision = decide(tmp_path, AWARD.replace("HOURS", "420") + "changes: [{from: 2026-01-06, name: x}]")
    assert [shares(decision, day)["a"] for day in ("2026-01-05", "2026-01-07")] == pytest.approx([0.25, 0.25])


def test_an_award_that_a_short_week_cannot_hold_takes_all_of_it(tmp_path):
    assert shares(decide(tmp_path, AWARD.replace("HOURS", "1675")), "2026-03-29") == {"a": 1, "b": 0, "c": 0}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("{}", [0.5, 0.3, 0.2]),
        ("{fraction: 50%, limit: 20%}", [0.6, 0.22, 0.18]),
        # a may gain only 3 points, which b and c give as 3 to 2.
        ("{fraction: 50%, limit: 3%}", [0.53, 0.282, 0.188]),
    ],
)
def test_carry_over(tmp_path, rule, expected):
    text = f"carry_over: {rule}\ndomains: {{a: {{share: 5}}, b: {{share: 3}}, c: {{share: 2}}}}"
    result = shares(decide(tmp_path, text), owed={"a": 0.2, "b": -0.16, "c": -0.04})
    assert list(result.values()) == pytest.approx(expected)


def test_carry_over_reaches_the_nested_domain_that_was_owed_it(tmp_path):
    text = """
        carry_over: {fraction: 100%, limit: 100%}
        domains: {a: {share: 1, domains: {x: {share: 9}, y: {share: 1}}}, b: {share: 1}}
        """
    result = shares(decide(tmp_path, text), owed={"a/x": 0.1, "a/y": 0, "b": -0.1})
    assert result == pytest.approx({"a/x": 0.55, "a/y": 0.05, "b": 0.4})


def test_carry_over_that_leaves_only_a_capped_domain_does_not_fail(tmp_path):
    text = "carry_over: {fraction: 100%, limit: 50%}\ndomains: {a: {share: 9, ceiling: 95%}, b: {share: 1}}"
    assert shares(decide(tmp_path, text), owed={"a": 0.4, "b": -0.4}) == pytest.approx({"a": 0.95, "b": 0.05})


@st.composite
def siblings(draw, depth=0):
    key = draw(st.sampled_from(["share", "priority", "investment", "hours"]))
    domains = {}
    for number in range(draw(st.integers(1, 4))):
        domain = {key if draw(st.integers(0, 5)) else "hours": draw(st.integers(0, 900))}
        domain["floor"] = f"{draw(st.sampled_from([0, 0, 5, 12.5, 25]))}%"
        domain["ceiling"] = f"{draw(st.sampled_from([100, 100, 25, 60])) if number else 100}%"
        if depth < 2 and not draw(st.integers(0, 3)):
            domain["domains"] = draw(siblings(depth + 1))
        domains[f"d{9 - number}"] = domain
    return domains


@st.composite
def policies(draw):
    period = draw(st.sampled_from(["week", "year", {"length": "36h", "start": "2026-01-05T08:00+01:00"}]))
    carry = {"fraction": f"{draw(st.integers(0, 100))}%", "limit": f"{draw(st.integers(0, 100))}%"}
    data = {"period": period, "capacity": 10, "carry_over": carry, "domains": draw(siblings())}
    try:
        return Policy.model_validate(data | {"gpu_weights": {"types": {"1G.10gb": "1/7"}}})
    except ValidationError:
        assume(False)


def check_bounds(domains, prefix, result):
    def total(start):
        return sum(share for name, share in result.items() if f"{name}/".startswith(start))

    for name, domain in domains.items():
        mine, parent = total(f"{prefix}{name}/"), total(prefix)
        assert domain.floor * parent - 1e-9 <= mine <= domain.ceiling * parent + 1e-9
        check_bounds(domain.domains, f"{prefix}{name}/", result)


@given(policies(), st.randoms(use_true_random=False))
def test_targets_sum_to_one_within_their_bounds(policy, random):
    past = {name: random.randint(0, 50) for name in policy.leaves()}
    owed = {name: random.randint(-50, 50) / 100 for name in policy.leaves()}
    result = shares(Decision(((0, policy),)), past_usage=past, owed=owed)
    assert list(result) == list(policy.leaves())
    assert sum(result.values()) == pytest.approx(1)
    check_bounds(policy.domains, "", result)


@given(policies())
def test_a_stored_decision_comes_back_the_same(policy):
    decision = Decision(((0, policy), (5, policy.model_copy(update={"name": "007"}))))
    back = Decision.from_json(json.loads(json.dumps(decision.to_json())))
    assert (back, back.digest) == (decision, decision.digest)
    assert back.digest != Decision(((0, policy),)).digest
