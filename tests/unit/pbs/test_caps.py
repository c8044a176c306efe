"""Lifting a cap so that it stays lifted when the server restarts, and no other limit goes with it."""

from types import SimpleNamespace

import pytest

from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.schedulers.pbs.values import lift_cap

GROUP, QUEUE = Knob(Kind.GROUP, "bin", Field.GPU_CAP), Knob(Kind.QUEUE, "q", Field.GPU_CAP)


@pytest.mark.parametrize(
    ("knob", "entries", "unsets"),
    [
        (GROUP, ["[g:bin=2]"], True),
        (GROUP, ["[g:bin=2]", "[u:ann=1]"], False),
        (GROUP, ["[g:bin=2]", """'[g:"a b"=1]'"""], False),
        (GROUP, ["[g:Bin=2]"], False),
        (GROUP, [], False),
        (QUEUE, ["[o:PBS_ALL=2]"], True),
        (QUEUE, ["[u:PBS_GENERIC=2]"], False),
    ],
)
def test_only_the_last_entry_is_unset(knob, entries, unsets):
    on, whom = ("server", "g:bin") if knob is GROUP else ("queue q", "o:PBS_ALL")
    lines = ["set server scheduling = True", "set queue q queue_type = Execution"]
    lines += [f"set {on} max_run_res.ngpus += {entry}" for entry in entries]
    told = []
    lift_cap(SimpleNamespace(ask=lambda *_: "\n".join(lines), tell=lambda *argv: told.append(argv[-1])), knob)
    assert told == [
        f"unset {on} max_run_res.ngpus" if unsets else f'set {on} max_run_res.ngpus -= "[{whom}]"'
    ]
