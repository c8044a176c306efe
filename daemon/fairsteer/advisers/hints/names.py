"""Makes one token of each list of names, such as `racks r1, r2 and r5 to r7` or `the backup job`."""

import re

from fairsteer.advisers.hints import shapes
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.landmarks import BY_A_JOB, is_by_a_job
from fairsteer.advisers.hints.lexicon import lexicon
from fairsteer.advisers.hints.tokens import Token, Tokens, cues_in
from fairsteer.model.hints import SiteNames, is_plain_name

LEVELS = {Cue.NODE: "nodes", Cue.RACK: "racks", Cue.ZONE: "zones", Cue.REGION: "regions"}
_NOUNS = LEVELS | {Cue.JOB: "jobs"}
_NOUN_OF = {kind: cue for cue, kind in _NOUNS.items()} | {"gpu_types": Cue.GPU}
_INFLECTED = re.compile(r".{3,}(ing|ed|ly|able|ad[oa]s?|ando|iendo|mente|bles?|lich|ung|iert|ieren)")
_NOT_A_JOB = Cue.BREAK | Cue.SMALL | Cue.THIS | Cue.ITS | Cue.IT | Cue.IS | Cue.TO | Cue.WITH | Cue.THAN
_NOT_A_JOB |= (
    Cue.ANY | Cue.ALL | Cue.PER | Cue.OTHER | Cue.ASKING | Cue.AGAINST | Cue.JOB | Cue.LEVEL | Cue.NAMED
)
_NOT_A_JOB |= BY_A_JOB | Cue.SAME | Cue.DIFFERENT | Cue.SPREAD | Cue.ACROSS | Cue.JUNK | Cue.MUTUAL | Cue.GOOD
_NOT_A_JOB |= Cue.UNIT | Cue.DEVICE | Cue.CALLED | Cue.EXCEPT | Cue.WITHOUT | Cue.PAST | Cue.LASTS | Cue.LOW


class Names:
    def __init__(self, tokens: Tokens, text: str, site: SiteNames) -> None:
        self.tokens, self.text, self.site = tokens, text, site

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
        kind = next((kind for cue, kind in _NOUNS.items() if noun.has(cue)), "")
        if not kind:
            return
        first = tokens.past(place, 1, Cue.CALLED | Cue.QUOTE)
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
        if self._fits(first, kind, is_called) and (is_called or self._follows_well(place, first, kind)):
            self._take(place, first, kind)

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
            is_a_verb = name.text.endswith("s") and after.has(
                Cue.CONTENT | Cue.THE | Cue.A | Cue.NUMBER | Cue.ON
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

    def _fits(self, place: int, kind: str, is_called: bool = False) -> bool:
        """Whether this token can be a name of that kind."""
        tokens, token = self.tokens, self.tokens.at(place)
        after = tokens.after(place)
        if token.has(Cue.NAMED | Cue.JUNK) or not (
            is_plain_name(token.text) or token.has(Cue.IDENTIFIER | Cue.MODEL)
        ):
            return False
        if kind == "gpu_types" or token.has(Cue.MODEL):
            return token.has(Cue.MODEL) and (kind == "gpu_types" or (kind == "racks" and len(token.text) < 4))
        if shapes.kind_at(token.text, self.site) == kind:
            return True
        if token.has(Cue.NUMBER):
            is_count = tokens.after(place, Cue.TIMES).has(Cue.DEVICE | Cue.MODEL | Cue.MEMBER)
            is_whole = token.text.isdigit() or (token.text.isalpha() and token.value > 2 and kind != "jobs")
            return is_whole and not is_count and (kind != "jobs" or len(token.text) > 2)
        if token.has(Cue.IDENTIFIER):
            return kind != "jobs" or is_called or not shapes.kind_by_looks(token.text.partition("[")[0])
        if kind == "jobs":
            is_word = is_called or not token.has(_NOT_A_JOB) or self._is_corrected(token)
            return is_word and token.text not in ("array", "arrays", "group", "heavy", "intensive")
        if len(token.text) == 1:
            is_grammar = after.has(
                Cue.CONTENT | Cue.DEVICE | Cue.GLUE | Cue.THE | Cue.NUMBER | Cue.LEVEL | Cue.MODEL
            )
            if after.has(Cue.AND | Cue.OR) and tokens.before(place).has(Cue.ZONE | Cue.RACK):
                return True
            is_capital = self.text[token.start].isupper() and token.text != "i"
            return is_capital or (
                not token.has(Cue.BREAK | Cue.GLUE) and not (token.text == "a" and is_grammar)
            )
        if token.has(Cue.GEOGRAPHY | Cue.COMPASS) or token.text in ("este", "us"):
            return True
        return is_called or (token.has(Cue.WORD) and not _INFLECTED.fullmatch(token.text))

    @staticmethod
    def _is_corrected(token: Token) -> bool:
        return (
            len(token.text) > 4
            and token.text not in lexicon().words
            and not token.has(Cue.JOB | Cue.LEVEL | Cue.ASKING | BY_A_JOB)
        )

    def _before_noun(self, place: int) -> None:
        """`the backup job`, `the east and west zones`."""
        tokens = self.tokens
        kind = next((kind for cue, kind in _NOUNS.items() if tokens[place].has(cue)), "")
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
        self._name(first, place, kind, [token.text for token in names])

    def _precedes_well(self, place: int, kind: str) -> bool:
        token, before = self.tokens.at(place), self.tokens.before(place)
        if token.has(Cue.NUMBER | Cue.MODEL) or not self._fits(place, kind):
            return False
        if kind == "jobs":
            return not before.has(Cue.THIS) and not token.has(Cue.DEADLINE)
        if token.has(Cue.IDENTIFIER):
            return shapes.kind_by_looks(token.text) == kind or kind != "nodes"
        is_name = token.has(Cue.GEOGRAPHY | Cue.COMPASS) or token.text == "us"
        is_name |= (
            before.has(Cue.THE) and not token.has(Cue.A) and not token.text.endswith(("est", "en", "e"))
        )
        return is_name and kind != "nodes"

    def _alone(self, place: int) -> None:
        """A name without a noun to say what it names."""
        if kind := self._kind_alone(place):
            self._take(place, place, kind)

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

    def _take(self, start: int, first: int, kind: str) -> None:
        """Takes the name at `first`, and those that are listed after it."""
        tokens, places = self.tokens, [first]
        while following := self._next_item(places[-1], kind):
            places.append(following)
        if len(places) > 1 and self._starts_anew(start, places, kind):
            places.pop()
        words: list[str] = []
        is_between = tokens.before(start).text == "between" and tokens.before(start - 1).has(Cue.PLACE)
        for previous, place in zip([first, *places], places, strict=False):
            word = _spelt(tokens[place], kind)
            link = tokens[previous + 1 : place]
            is_range = any(t.has(Cue.TO) or t.text == "-" for t in link) or (is_between and bool(link))
            is_range &= kind not in ("gpu_types", "jobs")
            if is_range and (span := shapes.between(words[-1], word)):
                words[-1] = span
            elif word.isdigit() and words and (numbered := re.fullmatch(r"(.*\D)(\d+)", words[-1])):
                words.append(numbered[1] + word)
            else:
                words.append(word)
        self._name(start, places[-1], kind, words)

    def _next_item(self, place: int, kind: str) -> int:
        tokens = self.tokens
        link = place + 1
        while tokens.at(link).has(Cue.QUOTE) or (
            kind == "gpu_types" and tokens.at(link).has(Cue.GPU | Cue.NODE)
        ):
            link += 1
        following = link
        while self._is_link(following, kind) and not (following > link and self._is_letter(following, kind)):
            following += 1
        if following > link:
            while tokens.at(following).has(Cue.THE | Cue.QUOTE | Cue.ON | Cue.A) and not self._is_letter(
                following, kind
            ):
                following += 1
        item, last = tokens.at(following), tokens[place]
        if not self._fits(following, kind):
            return 0
        if kind == "gpu_types" or shapes.kind_at(item.text, self.site) == kind:
            return following
        if shapes.stem(item.text) == shapes.stem(last.text) or cues_in(tokens[link:following]) & Cue.TO:
            return following
        is_followed = (
            tokens.after(following).has(Cue.CONTENT) and len(item.text) > 1 and item.has(Cue.WORD | Cue.TOPIC)
        )
        if following == link or is_followed:
            return 0
        if item.has(Cue.IDENTIFIER):
            return (
                following if shapes.kind_by_looks(item.text.replace("[", "").rstrip("]")) in ("", kind) else 0
            )
        if item.has(Cue.NUMBER):
            return following if last.text[-1].isdigit() else 0
        is_joined = cues_in(tokens[link:following]) & (Cue.AND | Cue.OR) or tokens.after(following).has(
            Cue.BREAK | Cue.ASKING | Cue.AVOID
        )
        is_alike = not last.has(Cue.IDENTIFIER | Cue.NUMBER) and (len(item.text) == 1) == (
            len(last.text) == 1
        )
        if kind == "jobs":
            is_whole = tokens.after(following, Cue.QUOTE).has(
                Cue.BREAK | Cue.ASKING | Cue.IS | Cue.AVOID | Cue.JOB
            )
            is_alike = is_whole and item.has(Cue.CONTENT | Cue.REMARK)
        return following if is_joined and is_alike else 0

    def _is_letter(self, place: int, kind: str) -> bool:
        return kind in ("zones", "racks") and len(self.tokens.at(place).text) == 1 and self._fits(place, kind)

    def _is_link(self, place: int, kind: str) -> bool:
        token = self.tokens.at(place)
        if token.has(Cue.TO) or token.text == "-":
            ends = self.tokens.before(place).text, self.tokens.after(place, Cue.THE).text
            is_a_choice = token.text == "a" and self.tokens.after(place).has(Cue.THE)
            return kind != "gpu_types" and not is_a_choice and bool(shapes.between(*ends))
        is_noch = token.text == "noch" and "weder" in self.text.lower()
        return (
            token.text == ","
            or is_noch
            or (token.has(Cue.AND | Cue.OR) and token.text not in ("then", "also"))
        )

    def _starts_anew(self, start: int, places: list[int], kind: str) -> bool:
        """In `avoid n1, n2 is fine` the last name belongs to the next clause."""
        tokens = self.tokens
        link = cues_in(tokens[places[-2] + 1 : places[-1]])
        before, after = tokens.opening(start), tokens.rest(places[-1])
        if link & Cue.NOT:
            return False
        if link & (Cue.AND | Cue.OR):
            return bool(link & Cue.PAUSE and before & (Cue.AGAINST | Cue.ASKING) and after & Cue.IS)
        if (
            len(places) == 2
            and after & Cue.AGAINST
            and (kind == "gpu_types" or before & Cue.ASKING & ~Cue.PLEASE)
        ):
            return True
        verdict = (
            Cue.IS
            | Cue.GOOD
            | Cue.BAD
            | (Cue.ASKING if kind == "gpu_types" and len(places) == 2 else Cue.NONE)
        )
        return bool(before & (Cue.AGAINST | Cue.WANT | Cue.NEED | Cue.WEAK) and after & verdict)

    def _name(self, first: int, last: int, kind: str, words: list[str]) -> None:
        """A list that cannot be written out has no names, and ends up as not understood."""
        lists = [
            (word,) if kind in ("jobs", "gpu_types") else shapes.written_out(word, self.site)
            for word in words
        ]
        known: frozenset[str] = getattr(self.site, kind, frozenset())
        names = [name for names in lists for name in names] if all(lists) else []
        if len(names) <= 16:
            names = [shapes.as_site_has_it(name, known) for name in names]
        has_noun = bool(cues_in(self.tokens[first : last + 1]) & _NOUN_OF[kind])
        token = self.tokens.join(first, last, Cue.NAMED, has_noun)
        token.kind, token.names = kind, tuple(names)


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


def _spelt(token: Token, kind: str) -> str:
    if kind == "gpu_types":
        return token.names[0]
    return f"{token.value:.0f}" if token.has(Cue.NUMBER) and token.text.isalpha() else token.text
