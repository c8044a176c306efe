"""Makes one token of each list of names, such as `racks r1, r2 and r5 to r7` or `the backup job`."""

from fairsteer.advisers.hints import shapes
from fairsteer.advisers.hints.barenames import BareNames
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.landmarks import BY_A_JOB, is_by_a_job
from fairsteer.advisers.hints.lexicon import lexicon
from fairsteer.advisers.hints.namelists import NOUNS, Lists
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Token, Tokens, cues_in
from fairsteer.model.hints import SiteNames


def _kind_named_by(noun: Token) -> str:
    return next((kind for cue, kind in NOUNS.items() if noun.has(cue)), "")


class Names:
    def __init__(self, tokens: Tokens, text: str, site: SiteNames) -> None:
        self.tokens, self.site, self.lists = tokens, site, Lists(tokens, text, site)
        self._bare = BareNames(self.lists)

    def join(self) -> None:
        for step in (
            self._spaced,
            self._model,
            self._after_noun,
            self._before_noun,
            self._after_is,
            self._alone,
        ):
            place = 0
            while place < len(self.tokens):
                step(place)
                place += 1

    def _spaced(self, place: int) -> None:
        """`a 100` after a maker is an `a100`, and `avoid gpu 11` is about `gpu11`."""
        tokens, token, number = self.tokens, self.tokens[place], self.tokens.after(place)
        if not number.has(Cue.NUMBER) or number.has(Cue.UNIT) or not token.text.isalpha():
            return
        name = token.text + (number.text if number.text.isdigit() else f"{number.value:.0f}")
        is_counting = tokens.after(place + 1, Cue.OF | Cue.TIMES).has(Cue.THING | Cue.MODEL | Cue.MEMBER)
        if len(token.text) == 1 and (model := shapes.gpu_model(name, self.site)):
            if token.text != "a" or tokens.before(place).has(Cue.MAKER | Cue.A | Cue.NUMBER):
                tokens.join(place, place + 1, Cue.MODEL).names = (model,)
        elif (
            shapes.kind_by_looks(name) and not token.has(Cue.LEVEL | Cue.STORE | Cue.AND) and not is_counting
        ):
            is_placed = tokens.before(place, Cue.THE).has(Cue.AGAINST | Cue.ON | Cue.LEVEL | Cue.EXCEPT)
            if is_placed or number.text.startswith("0"):
                tokens.join(place, place + 1, Cue.IDENTIFIER).text = name

    def _model(self, place: int) -> None:
        """`Tesla V100` is a `v100`, and `RTX 2080 Ti` is an `rtx2080ti`."""
        tokens, token = self.tokens, self.tokens[place]
        last = tokens.past(place, 1, Cue.MAKER) if token.has(Cue.MAKER) else place
        is_a_family = tokens.at(last).has(Cue.MODEL) and tokens.at(last).text.isalpha()
        last += is_a_family and tokens.after(last).has(Cue.MODEL) and not tokens.after(last).text.isalpha()
        model = tokens.at(last)
        if model.has(Cue.MODEL | Cue.NUMBER) and not model.has(Cue.UNIT):
            series = tokens.at(last - 1).text if tokens.at(last - 1).text in ("rtx", "gtx") else ""
            is_ti = tokens.after(last).text == "ti"
            name = shapes.gpu_model(series + (model.names or [model.text])[0] + "ti" * is_ti, self.site)
            is_other = tokens.after(last).has(Cue.CPU) or tokens.before(place).has(Cue.PLACE | Cue.JOB)
            if model.has(Cue.MODEL) or (name and not is_other):
                family = tokens.after(last)  # RTX 6000 Ada
                last += not model.text.isalpha() and family.has(Cue.MODEL) and family.text.isalpha()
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
        kind = _kind_named_by(noun)
        if not kind or noun.plays(Role.ADJECTIVE):
            return
        first = place + (tokens.after(place).has(Cue.IS) and tokens.after(place + 1).has(Cue.CALLED))
        first = tokens.past(first, 1, Cue.CALLED | Cue.QUOTE)
        is_called = first > place + 1
        is_set_off = (
            tokens.at(first).text == ","
            and tokens.after(first).has(Cue.IDENTIFIER)
            and tokens.after(first + 1).text == ","
        )
        if (
            tokens.at(first).text in (":", "=", "(")
            or (is_set_off and kind == "jobs")
            or (kind == "jobs" and tokens.at(first).has(Cue.OF) and tokens.at(first).plays(Role.FROM))
        ):
            first = tokens.past(first, 1, Cue.QUOTE)
            is_a_value = len(tokens.at(first).text) == 1 or tokens.before(first).text == "="
            if kind != "jobs" and tokens.at(first).has(Cue.WORD) and not is_a_value:
                return
        if (
            kind != "jobs"
            and tokens.at(first).has(Cue.OF)
            and tokens.after(first, Cue.THE).has(Cue.GEOGRAPHY | Cue.COMPASS)
        ):
            first = tokens.past(first, 1, Cue.THE)
        if kind == "jobs" and is_by_a_job(tokens, place) and tokens.after(first).has(Cue.BREAK):
            # `away from job compactor`, where the name was taken for a slip.
            is_called |= tokens.at(first).text.isalpha() and tokens.at(first).text not in lexicon().words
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
            is_a_verb |= name.has(Cue.DEADLINE) and name.text.endswith("s")
            return name.has(Cue.NUMBER) or not (is_a_verb or (before.has(Cue.CONTENT)))
        if name.has(Cue.WORD) and len(name.text) > 1:
            is_plural = tokens[noun].text.endswith("s")
            is_listed = after.has(Cue.AND | Cue.OR | Cue.PAUSE) and tokens.at(first + 2).has(Cue.WORD)
            is_introduced = kind != "nodes" or bool(
                tokens.opening(noun)
                or tokens.before(noun).has(Cue.AND | Cue.OR)
                or tokens.rest(first + 2 * is_listed) & (Cue.IS | Cue.ASKING | Cue.AGAINST)
            )
            return not after.has(Cue.CONTENT) and (is_listed or not is_plural) and is_introduced
        return True

    def _before_noun(self, place: int) -> None:
        """`the backup job`, `the east and west zones`."""
        tokens = self.tokens
        kind = _kind_named_by(tokens[place])
        first = tokens.past(place, -1, Cue.QUOTE)
        if not kind or tokens[place].plays(Role.ADJECTIVE) or not self._precedes_well(first, kind):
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
            is_an_adjective = lexicon().sense(token.text.rpartition("-")[2]).cues & (
                Cue.GOOD | Cue.BAD | Cue.GLUE | Cue.TOPIC
            )
            return shapes.kind_by_looks(token.text) == kind or (kind != "nodes" and not is_an_adjective)
        is_name = (
            token.has(Cue.GEOGRAPHY | Cue.COMPASS)
            or (token.plays(Role.PLACE_NAME) and not token.has(Cue.THIS))
            or before.has(Cue.QUOTE)
        )
        is_name |= (
            before.has(Cue.THE)
            and not token.has(Cue.A)
            and not token.text.endswith(("est",) if before.text == "the" else ("en", "e"))
        )
        return is_name and kind != "nodes"

    def _after_is(self, place: int) -> None:
        """`my preferred zone is c`, `the node that I want is called bigbird`."""
        tokens = self.tokens
        kind = _kind_named_by(tokens[place])
        verb = tokens.past(place, 1, Cue.SMALL | Cue.ASKING | Cue.TO | Cue.NOT | BY_A_JOB)
        first = tokens.past(verb, 1, Cue.THE | Cue.CALLED | Cue.QUOTE)
        if not (kind and tokens.at(verb).has(Cue.IS) and self.lists.fits(first, kind)):
            return
        name, said = tokens[first], tokens.opening(verb)
        is_chosen = said & (BY_A_JOB if kind == "jobs" else Cue.WANT | Cue.AVOID) and said & Cue.THE
        is_plain = not (
            kind == "jobs"
            or name.has(Cue.NUMBER | Cue.IDENTIFIER)
            or (name.has(Cue.WORD) and len(name.text) > 1)
        )
        is_called = tokens.after(verb).has(Cue.CALLED) and kind != "jobs"
        if (is_chosen or is_plain or is_called) and tokens.after(first, Cue.QUOTE).has(Cue.BREAK):
            self.lists.take(first, first, kind)

    def _alone(self, place: int) -> None:
        """A name without a noun to say what it names."""
        if kind := self._bare.kind_at(place):
            self.lists.take(place, place, kind)
