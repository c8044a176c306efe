"""Makes one token of each list of names, such as `racks r1, r2 and r5 to r7` or `the backup job`."""

import re

from fairsteer.advisers.hints import shapes
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.landmarks import BY_A_JOB, is_by_a_job
from fairsteer.advisers.hints.namelists import NOUNS, Lists
from fairsteer.advisers.hints.tokens import Tokens, cues_in
from fairsteer.model.hints import SiteNames

_LIKE_A_JOB = (
    "run",
    "runs",
    "process",
    "processes",
    "pipeline",
    "instance",
    "server",
    "tasks",
    "task",
    "pods",
)
_SERVICES = ("redis", "postgres", "jupyter", "backup", "etl", "spark")


class Names:
    def __init__(self, tokens: Tokens, text: str, site: SiteNames) -> None:
        self.tokens, self.site, self.lists = tokens, site, Lists(tokens, text, site)

    def join(self) -> None:
        for step in (self._model, self._after_noun, self._before_noun, self._alone):
            place = 0
            while place < len(self.tokens):
                step(place)
                place += 1

    def _model(self, place: int) -> None:
        """`Tesla V100` is a `v100`, and `RTX 2080 Ti` is an `rtx2080ti`."""
        tokens, token = self.tokens, self.tokens[place]
        last = tokens.past(place, 1, Cue.MAKER) if token.has(Cue.MAKER) else place
        model = tokens.at(last)
        if model.has(Cue.MODEL | Cue.NUMBER) and not model.has(Cue.UNIT):
            series = tokens.at(last - 1).text if tokens.at(last - 1).text in ("rtx", "gtx") else ""
            is_ti = tokens.after(last).text == "ti"
            name = shapes.gpu_model(series + (model.names or [model.text])[0] + "ti" * is_ti, self.site)
            is_other = tokens.after(last).has(Cue.CPU) or tokens.before(place).has(Cue.PLACE | Cue.JOB)
            if model.has(Cue.MODEL) or (name and not is_other):
                tokens.join(place, last + is_ti, Cue.MODEL).names = (name,) if name else model.names
                return
        if token.has(Cue.MAKER):
            is_alone = tokens.after(place).has(Cue.GPU) or tokens.before(place).has(Cue.GPU)
            is_alone |= not cues_in(tokens) & (Cue.CPU | Cue.MODEL) and tokens.after(place).has(
                Cue.BREAK | Cue.PLEASE
            )
            token.cues, token.names = Cue.MODEL if is_alone else Cue.GLUE, (token.text,)

    def _after_noun(self, place: int) -> None:
        """`rack r12`, `nodes: a1, a2`, `the job called etl`."""
        tokens, noun = self.tokens, self.tokens[place]
        kind = next((kind for cue, kind in NOUNS.items() if noun.has(cue)), "")
        if not kind:
            return
        first = place + (tokens.after(place).has(Cue.IS) and tokens.after(place + 1).has(Cue.CALLED))
        first = tokens.past(first, 1, Cue.CALLED | Cue.QUOTE)
        is_called = first > place + 1
        if tokens.at(first).text in (":", "=", "(") or (kind == "jobs" and tokens.at(first).text == "de"):
            first = tokens.past(first, 1, Cue.QUOTE)
            if kind != "jobs" and tokens.at(first).has(Cue.WORD):
                return
        if (
            kind != "jobs"
            and tokens.at(first).has(Cue.OF)
            and tokens.after(first, Cue.THE).has(Cue.GEOGRAPHY | Cue.COMPASS)
        ):
            first = tokens.past(first, 1, Cue.THE)
        if self.lists.fits(first, kind, is_called) and (is_called or self._follows_well(place, first, kind)):
            self.lists.take(place, first, kind)

    def _follows_well(self, noun: int, first: int, kind: str) -> bool:
        """A mere word after `a node` or `different racks` describes it, and is not its name."""
        tokens, name = self.tokens, self.tokens[first]
        before, after = tokens.before(noun, Cue.GLUE), tokens.after(first)
        is_a_letter = len(name.text) == 1 and name.text.isalpha() and after.has(Cue.BREAK | Cue.TO)
        if (
            name.has(Cue.IDENTIFIER)
            or (is_a_letter and before.has(Cue.ACROSS))
            or shapes.kind_at(name.text, self.site)
        ):
            return not (kind == "jobs" and before.has(Cue.THIS))
        if before.has(Cue.A | Cue.ANY | Cue.SAME | Cue.DIFFERENT | Cue.PER | Cue.NUMBER | Cue.THIS) or (
            before.has(Cue.ACROSS) and name.has(Cue.WORD)
        ):
            return False
        if kind == "jobs":
            is_a_verb = (
                name.text.endswith("s") != tokens[noun].text.endswith("s")
                and not before.has(BY_A_JOB | Cue.OF | Cue.ON)
                and after.has(Cue.CONTENT | Cue.THE | Cue.A | Cue.NUMBER | Cue.ON)
            )
            return name.has(Cue.NUMBER) or not (is_a_verb or (before.has(Cue.CONTENT)))
        if name.has(Cue.WORD) and len(name.text) > 1:
            is_plural = tokens[noun].text.endswith("s")
            is_listed = after.has(Cue.AND | Cue.OR | Cue.PAUSE) and tokens.at(first + 2).has(Cue.WORD)
            is_introduced = kind != "nodes" or bool(
                tokens.opening(noun)
                or tokens.before(noun).has(Cue.AND | Cue.OR)
                or tokens.rest(first) & (Cue.IS | Cue.ASKING | Cue.AGAINST)
            )
            return not after.has(Cue.CONTENT) and (is_listed or not is_plural) and is_introduced
        return True

    def _before_noun(self, place: int) -> None:
        """`the backup job`, `the east and west zones`."""
        tokens = self.tokens
        kind = next((kind for cue, kind in NOUNS.items() if tokens[place].has(cue)), "")
        first = tokens.past(place, -1, Cue.QUOTE)
        if not kind or not self._precedes_well(first, kind):
            return
        while tokens.before(first, Cue.QUOTE).has(Cue.AND | Cue.OR) or tokens.before(first).text == ",":
            earlier = tokens.past(first, -1, Cue.AND | Cue.OR | Cue.PAUSE | Cue.QUOTE)
            if not self._precedes_well(earlier, kind) or shapes.kind_by_looks(tokens[earlier].text) not in (
                "",
                kind,
            ):
                break
            first = earlier
        names = [t for at, t in enumerate(tokens[first:place], first) if self._precedes_well(at, kind)]
        self.lists.name(first, place, kind, [token.text for token in names])

    def _precedes_well(self, place: int, kind: str) -> bool:
        token, before = self.tokens.at(place), self.tokens.before(place)
        if token.has(Cue.NUMBER | Cue.MODEL) or not self.lists.fits(place, kind):
            return False
        if kind == "jobs":
            return not before.has(Cue.THIS) and not token.has(Cue.DEADLINE)
        if token.has(Cue.IDENTIFIER):
            return shapes.kind_by_looks(token.text) == kind or kind != "nodes"
        is_name = token.has(Cue.GEOGRAPHY | Cue.COMPASS) or token.text == "us" or before.has(Cue.QUOTE)
        is_name |= (
            before.has(Cue.THE) and not token.has(Cue.A) and not token.text.endswith(("est", "en", "e"))
        )
        return is_name and kind != "nodes"

    def _alone(self, place: int) -> None:
        """A name without a noun to say what it names."""
        if kind := self._kind_alone(place):
            self.lists.take(place, place, kind)

    def _kind_alone(self, place: int) -> str:
        tokens, token = self.tokens, self.tokens[place]
        if token.has(Cue.MODEL):
            return "gpu_types"
        first = (shapes.written_out(token.text, self.site) or [token.text.partition("[")[0] + "0"])[0]
        lead = tokens.before(place, Cue.THE | Cue.QUOTE)
        if token.has(Cue.CONTENT | Cue.GEOGRAPHY | Cue.COMPASS) and (
            kind := shapes.kind_at(first, self.site)
        ):
            return kind
        if token.has(Cue.GEOGRAPHY):
            return "regions" if lead.has(Cue.ON | Cue.TO | Cue.AGAINST | Cue.WANT | Cue.EXCEPT) else ""
        if not token.has(Cue.IDENTIFIER | Cue.WORD | Cue.TOPIC):
            return ""
        if kind := shapes.kind_by_looks(first):
            return kind
        is_landmark = is_by_a_job(tokens, place)
        if token.has(Cue.IDENTIFIER) and shapes.could_be_host(first):
            if is_landmark and cues_in(tokens[max(place - 4, 0) : place]) & (
                Cue.NEAR | Cue.WHERE | Cue.WITH | Cue.THAN
            ):
                return "jobs"
            is_placed = lead.has(
                Cue.ON | Cue.TO | Cue.OF | Cue.AGAINST | Cue.ASKING | Cue.EXCEPT | Cue.INSTEAD
            )
            is_judged = cues_in(tokens[place + 1 : place + 5]) & (Cue.AGAINST | Cue.PLEASE | Cue.WEAK)
            is_numbered = "[" in token.text or re.search(r"(0\d+|\d{3})$", first)
            return "nodes" if is_numbered or ((is_placed or is_judged) and lead.text != "for") else ""
        if token.has(Cue.IDENTIFIER):
            is_adjective = tokens.after(place).has(
                Cue.NAMED | Cue.LEVEL | Cue.DEVICE | Cue.STORE | Cue.MODEL | Cue.NETWORK
            )
            return "jobs" if is_landmark and not is_adjective and not token.text[0].isdigit() else ""
        is_whole = tokens.after(place, Cue.QUOTE).has(Cue.BREAK | Cue.ASKING | Cue.IS | Cue.WHERE | Cue.JOB)
        if tokens.after(place).text in _LIKE_A_JOB and token.has(Cue.WORD | Cue.TOPIC):
            return "jobs" if is_landmark else ""
        is_beside = tokens.before(place, Cue.TO | Cue.OF | Cue.QUOTE | Cue.WITH).has(Cue.NEAR | Cue.TOGETHER)
        is_known = token.has(Cue.WORD) or lead.has(Cue.QUOTE) or token.text in _SERVICES
        return (
            "jobs" if is_landmark and is_whole and is_known and (is_beside or token.text in _SERVICES) else ""
        )
