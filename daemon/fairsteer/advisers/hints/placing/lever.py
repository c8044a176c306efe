"""The lever that carries out hints. It can do nothing that a job's owner could not have asked of sbatch."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fairsteer.advisers.hints.placing.queue import (
    Hinted,
    HintedQueue,
    cannot_start,
)
from fairsteer.advisers.hints.placing.words import said_in_public
from fairsteer.control.levers.base import Ground, Lever, Wish
from fairsteer.control.reconcile import is_lifted
from fairsteer.model.cluster import excluded_knob, prefer_knob
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import LONGEST_TEXT, Field, Knob, Value
from fairsteer.model.plan import Change, Position
from fairsteer.model.text import counted, listed
from fairsteer.model.times import show_duration

_LIFTED = "it may use every node again"
"""Begins the reason of a change after which the job's knob is never set again."""


class JobHintsLever(Lever):
    name = "job_hints"
    acts_when_idle = True
    looks_at_jobs = True

    def __init__(
        self,
        ground: Ground,
        queue: HintedQueue,
        hinted: Sequence[Hinted],
        earlier: Iterable[Change],
        findings: Sequence[Finding] = (),
    ) -> None:
        """`earlier` has what cycles have written through it, or tried to."""
        super().__init__(ground)
        self._queue, self._hinted, self._findings = queue, hinted, findings
        changes = list(earlier)
        self._writes = Counter(change.knob.name for change in changes)
        self._lifted = {change.knob for change in changes if change.reason.startswith(_LIFTED)}
        self._lifted |= {knob for knob, held in ground.holdings.items() if is_lifted(held, ground.values)}
        self._wishes = [wish for each in hinted for wish in self._wishes_for(each)]

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        return ((wish.knob, wish.domain) for wish in self._wishes)

    def wishes(self, positions: Sequence[Position]) -> Iterable[Wish]:
        return self._wishes

    def _wishes_for(self, hinted: Hinted) -> Iterable[Wish]:
        job, _, choice, _ = hinted
        wanted = self._queue.values(job, choice) if choice else {}
        domain = self.ground.queue.matcher.name(job.account)
        said = [said_in_public(each, self._queue.floor) for each in (choice.scores.intents if choice else ())]
        follows = f"its hint says: {listed(said, 3)}"
        for knob in (prefer_knob(job), excluded_knob(job)):
            value: Value = wanted.get(knob)
            held = self.ground.holdings.get(knob)
            if value is None or len(str(value)) > LONGEST_TEXT or knob in self._lifted:
                if held and held.lever == self.name:
                    yield Wish(knob, held.original, self.name, domain, self._why_undone(hinted, knob), 0)
            elif self._writes[job.handle] < self._queue.settings.changes_per_job:
                yield Wish(knob, value, self.name, domain, follows, 0)
            elif held:
                yield Wish(knob, held.written, self.name, domain, follows, 0)

    def _why_undone(self, hinted: Hinted, knob: Knob) -> str:
        if cannot_start(hinted.job):
            return f"{_LIFTED}, as it could not start"
        if knob.field is Field.EXCLUDED and hinted.choice and hinted.choice.excluded:
            return f"{_LIFTED}, as it has waited for {show_duration(self._queue.settings.wait)}"
        return "its hint calls for it no longer"

    def check(self) -> Iterable[Finding]:
        yield from self._findings
        if jobs := [each.job.handle for each in self._hinted if each.choice and each.choice.conflicts]:
            message = f"wishes conflict in the hints of {counted(len(jobs), 'waiting job')} ({listed(jobs)})"
            fix = f"`fairsteer hint explain --job {jobs[0]}` tells its owner which"
            yield self.finding(Level.WARNING, "hint-conflicts", message, fix)
