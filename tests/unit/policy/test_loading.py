import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.policy.load import load_policy
from fairsteer.policy.targets import compute_targets
from fairsteer.policy.timeline import Decision
from support.ledger import TWO, decide, epoch

B = "domains:\n  b: {share: 1, accounts: [b]}\n  a: "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (B + "{share: 34,5}", "line 3: '34,5' would be read as two values; write one number as 34.5"),
        (B + "{share: 1, floor: 2,5%}", "'2,5%' would be read as two values"),
        (B + "{investment: [1,200, 1,300]}", "'1,200' would be read as two values"),
        (B + "{investment: [12,000]}", "'12,000' would be read as two values"),
        (B + "\n    share: 34,5", "line 4, domains.a.share: cannot use '34,5': write a number such as"),
        (B + "{share: 1, floor: 4}", "domains.a.floor: cannot use '4': write a percentage"),
        (B + "{share: 1, floor: 1}", "this could mean 1% or 100%"),
        (B + "{share: -1}", "0 or more"),
        (B + "{share: nan}", "0 or more"),
        (B + "{share:34}", "write `key: value`, with a colon and a space"),
        (B + "{shares: 1}", "did you mean 'share'?"),
        (B + "{share: 1, accounts: x, y}", "put the list in [brackets]"),
        (B + "{share: 1, accounts: [x y]}", "'x y' is not one name"),
        (B + "{share: 1, accounts: [mat\u2013*]}", "use plain quotes and hyphens"),
        (B + "{share: 1, accounts: [*-ai]}", "put a pattern that starts with * in quotes"),
        (B + "{share: 1, accounts: [lab?]}", "put a pattern that holds ? or [ in quotes"),
        (B + "{share: 1, accounts: [B]}", "line 3, domains.a.accounts: 'B' is in both b and a"),
        (B + "{accounts: [a]}", "it has no target"),
        (B + "{share: 1, hours: 5}", "`share` is given too"),
        (B + "{priority: 1}", "it gives priority, but b gives share"),
        (B + "{hours: 5}", "add `capacity: NUMBER`"),
        (B + "{hours: 10%}", "this is not a percentage"),
        (B + "{hours: 10.000}", "write 10000, or 10.0000 for a fraction"),
        (B + "{hours: 2161}\ncapacity: 1", "line 1, domains: the awards add up to 2,161 hours"),
        (B + "{share: 1, floor: 9%, ceiling: 8%}", "9.0% is above the ceiling, 8.0%"),
        (B + "{share: 1, accounts: [x], domains: {c: {share: 1}}}", "move its accounts into one of them"),
        (B + "{share: 1}\n  B: {share: 1}", "differs from b only in case"),
        (B + "{share: 1}\n  a: {share: 2}", "line 4: 'a' is already given on line 3"),
        (B + "{share: 1}\n  Unassigned: {share: 2}", "a name cannot be 'unassigned'"),
        (B + "{share: 1\nperiod: week", "what opens on line 3 is closed"),
        (B + "\n\tshare: 1", "line 4: not valid YAML"),
        ("domains: {a: {share: 1, floor: 60%}, b: {share: 1, floor: 50%}}", "the floors add up to 110.0%"),
        ("domains: {a: {share: 1, ceiling: 60%}}", "the ceilings add up to 60.0%"),
        ("domains: {a: {share: 1, ceiling: 60%}, b: {share: 0}}", "a, b take only 60.0% in all"),
        ("domains: {a: {share: 0}}", "every target is 0"),
        ("domains: {}", "it is empty; add at least one entry"),
        ("", "expected lines of the form `key: value`"),
        ("period: week", "domains: this key is missing"),
        (B + "{share: 1}\nperiod: quarterly", "write week, month, quarter, year, or"),
        (B + "{share: 1}\nperiod: {length: 14d, start: 05/01/2026}", "line 4, period.start: cannot use"),
        (TWO + "timezone: Berlin", "line 5, timezone: cannot use 'Berlin'"),
        (TWO + "blend: {lookback: 12m}", "m is minutes"),
        (TWO + "gpu_weights: {shard: 12%}", "this is not a percentage"),
        (TWO + "scope: {exclude_qos: [debug scavenger]}", "line 5, scope.exclude_qos: 'debug scavenger' is"),
        (TWO + "floor: 4%", "it belongs in another block"),
        (TWO + 'account_map: "a\\0"', "line 5: 'a\\x00' holds a character"),
        (TWO + 'name: "\\U99999999"', "not valid YAML"),
        (TWO + "name: \x07", "line 5: it holds the control character"),
        ("```yaml\n" + TWO + "```", "remove the lines of backticks"),
        (
            "ann@login:~$ cat policy.yaml\n" + TWO,
            "line 1: 'ann@login:~$ cat policy.yaml' is not `key: value`",
        ),
        ("[ann@login ~]$ cat policy.yaml\n# ours\n" + TWO, "if it is a title or a shell prompt"),
        ("\nGPU shares, 2026\n\n" + TWO, "line 2: 'GPU shares, 2026' is not `key: value`"),
        (
            TWO + "ann@login:~$ ",
            "line 5: not valid YAML (could not find expected ':'); if it is a shell prompt",
        ),
        (TWO.replace("domains", "Domains"), "did you mean 'domains'?"),
        (B + "{share: 1; accounts: [a]}", "put commas between entries, not semicolons"),
        (TWO + "---\n" + TWO, "line 6: a second document"),
        (TWO + "changes: [{name: x}]", "a change needs its date"),
        (
            TWO + "changes: [{from: 2026-02-01}, {from: 2026-01-01}]",
            "changes[2].from: 2026-01-01 is not after",
        ),
        (TWO + "changes: [{from: 2026-02-01, domains: {aa: {share: 2}}}]", "no accounts; did you mean 'a'?"),
        (
            TWO + "changes:\n- from: 2026-02-01\n  domains: {a: {share: x}}",
            "line 7, changes[1].domains.a.share",
        ),
    ],
)
def test_a_fault_is_named_with_its_place_and_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=r"policy\.yaml") as refusal:
        decide(tmp_path, text)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "---\n" + TWO + "---\n",
        "\ufeff" + TWO.replace("\n", "\r\n").replace("  ", "\xa0 "),
        TWO + "version: 1\nresource: GPU\nscope:\n",
        "period: Week\ndomains:\n  a: &x {share: 1.0, accounts: a}\n  b: {<<: *x, accounts: [b]}",
        '{"period": "week", "domains": {"a": {"share":1,"accounts":["a"]}, "b": {"share":1,"accounts":"b"}}}',
    ],
)
def test_other_spellings_are_the_same_policy(tmp_path, text):
    assert decide(tmp_path, text).digest == decide(tmp_path, TWO).digest


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_other_encodings_are_the_same_policy(tmp_path, encoding):
    text = TWO + "name: Université\n"
    (tmp_path / "saved.yaml").write_bytes(text.replace("\n", "\r\n\r\n").encode(encoding))
    assert load_policy(tmp_path / "saved.yaml").digest == decide(tmp_path, text).digest


def test_a_list_may_have_no_spaces_at_all(tmp_path):
    policy = decide(tmp_path, "domains: {a: {investment: [330,360,390]}}").policy_at(0)
    assert policy.domains["a"].investment == (330, 360, 390)


def bomb(line):
    return "k0: &k0 {a: 1}\n" + "".join(line(n, ", ".join([f"*k{n - 1}"] * 9)) for n in range(1, 12))


HUGE = {
    "bytes": "#" * 1_000_001,
    "values": "a: [" + "1, " * 300_000 + "]",
    "brackets": "a: " + "[" * 500_000,
    "indents": "".join(" " * n + "a:\n" for n in range(1000)),
    "itself": "a: &a [*a]",
    "merges itself": "a: &a {<<: *a}",
    "aliases": bomb(lambda n, nine: f"k{n}: &k{n} [{nine}]\n"),
    "merges": bomb(lambda n, nine: f"k{n}: &k{n} {{<<: [{nine}]}}\n"),
    "long aliases": f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 9000}]",
}


@pytest.mark.parametrize("kind", HUGE)
def test_too_much_is_refused_quickly(tmp_path, kind):
    began = time.process_time()
    with pytest.raises(InputError, match=r"larger than|over 30,000|more than 30 levels"):
        decide(tmp_path, HUGE[kind])
    assert time.process_time() - began < 10


RICH = """\
timezone: Europe/Berlin
period: {length: 14d, start: 2026-01-05}
capacity: 100
carry_over: {fraction: 50%}
gpu_weights: {types: {h100: 2}, clusters: {old: {default: 1}}}
domains:
  a: {investment: [1, 2], priority: 1, floor: 4%, accounts: [a-*]}
  b:
    hours: 500
    domains:
      c: {share: 1, accounts: [c], groups: ["g?"], queues: [q]}
changes:
  - from: 2026-04-01
    domains: {a: {priority: 2}}
"""
PIECES = [*"0-,:[]{}*&!|>#'\"\t\n ?%/", "null", "1e999", "[]", "{}", "<<: ", "!!set ", "2199", "é", ""]
WORDS = list(re.finditer(r"[\w%*-]+|\{[^{}]*\}|\[.*?\]|\W", RICH))


@settings(max_examples=250)
@given(st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(PIECES)), min_size=1, max_size=2))
def test_a_damaged_policy_is_usable_or_refused(tmp_path_factory, edits):
    text = RICH
    for word, piece in sorted(edits, key=lambda edit: -edit[0].start()):
        text = text[: word.start()] + piece + text[word.end() :]
    try:
        decision = decide(tmp_path_factory.getbasetemp(), text)
    except InputError as error:
        assert "policy.yaml" in str(error)
        return
    term = decision.term_at(epoch("2026-05-01"))
    assert sum(t.share for t in compute_targets(term.policy, term.span).values()) == pytest.approx(1)
    assert Decision.from_json(decision.to_json()).digest == decision.digest
