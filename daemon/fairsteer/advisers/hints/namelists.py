"""What can be a name, and where a list of names ends."""

import re

from fairsteer.advisers.hints import shapes
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.landmarks import BY_A_JOB
from fairsteer.advisers.hints.lexicon import lexicon
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Token, Tokens, cues_in
from fairsteer.model.hints import SiteNames, is_plain_name

LEVELS = {Cue.NODE: "nodes", Cue.RACK: "racks", Cue.ZONE: "zones", Cue.REGION: "regions"}
NOUNS = LEVELS | {Cue.JOB: "jobs"}
_NOUN_OF = {kind: cue for cue, kind in NOUNS.items()} | {"gpu_types": Cue.GPU}
_INFLECTED = re.compile(r".{3,}(ing|ed|ly|able|ad[oa]s?|ando|iendo|mente|bles?|lich|ung|iert|ieren)")
_NOT_A_JOB = Cue.BREAK | Cue.SMALL | Cue.THIS | Cue.ITS | Cue.IT | Cue.IS | Cue.TO | Cue.WITH | Cue.THAN
_NOT_A_JOB |= (
    Cue.ANY | Cue.ALL | Cue.PER | Cue.OTHER | Cue.ASKING | Cue.AGAINST | Cue.JOB | Cue.LEVEL | Cue.NAMED
)
_NOT_A_JOB |= BY_A_JOB | Cue.SAME | Cue.DIFFERENT | Cue.SPREAD | Cue.ACROSS | Cue.JUNK | Cue.MUTUAL | Cue.GOOD
_NOT_A_JOB |= Cue.UNIT | Cue.DEVICE | Cue.CALLED | Cue.EXCEPT | Cue.WITHOUT | Cue.PAST | Cue.LASTS | Cue.LOW
_AFTER_AN_ARTICLE = Cue.CONTENT | Cue.GLUE | Cue.THE | Cue.NUMBER | Cue.MODEL | Cue.OUTSIDE | Cue.CLEAN
_AFTER_AN_ARTICLE |= Cue.THING | Cue.NETWORK | Cue.SAME | Cue.DIFFERENT


class Lists:
    def __init__(self, tokens: Tokens, text: str, site: SiteNames) -> None:
        self.tokens, self.text, self.site = tokens, text, site

    def fits(self, place: int, kind: str, is_called: bool = False) -> bool:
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
            return is_word and not token.plays(Role.NO_NAME)
        if len(token.text) == 1:
            is_grammar = after.has(_AFTER_AN_ARTICLE)
            if after.has(Cue.AND | Cue.OR) and tokens.before(place).has(Cue.ZONE | Cue.RACK):
                return True
            if (
                token.has(Cue.TO) and after.has(Cue.AVOID | Cue.WANT) and after.text.endswith("r")
            ):  # zonas a evitar
                return False
            is_capital = self.text[token.start].isupper() and token.text != "i"
            return is_capital or (
                not token.has(Cue.BREAK | Cue.GLUE) and not (token.text == "a" and is_grammar)
            )
        if token.has(Cue.GEOGRAPHY | Cue.COMPASS) or token.plays(Role.PLACE_NAME):
            return True
        return is_called or (token.has(Cue.WORD) and not _INFLECTED.fullmatch(token.text))

    @staticmethod
    def _is_corrected(token: Token) -> bool:
        return (
            len(token.text) > 2
            and token.text not in lexicon().words
            and not token.has(Cue.JOB | Cue.LEVEL | Cue.ASKING | BY_A_JOB)
        )

    def take(self, start: int, first: int, kind: str) -> None:
        """Takes the name at `first`, and those that are listed after it."""
        tokens, places = self.tokens, [first]
        while following := self._next_item(places[-1], kind):
            places.append(following)
        if len(places) > 1 and self._starts_anew(start, places, kind):
            places.pop()
        words: list[str] = []
        is_between = tokens.before(start).plays(Role.BETWEEN) and tokens.before(start - 1).has(Cue.PLACE)
        for previous, place in zip([first, *places], places, strict=False):
            word = _spelt(tokens[place], kind)
            link = tokens[previous + 1 : place]
            is_range = any(t.has(Cue.TO) or t.text == "-" for t in link) or (is_between and bool(link))
            is_range &= kind not in ("gpu_types", "jobs")
            if is_range and (span := shapes.between(words[-1], word)):
                words[-1] = span
            elif word.isdigit() and words and (numbered := re.fullmatch(r"(.*\D)(\d+)", words[-1])):
                words.append(numbered[1] + word)
            elif words and (sibling := shapes.sibling(words[-1], word)):
                words.append(sibling)
            else:
                words.append(word)
        self.name(start, places[-1], kind, words)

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
        if not self.fits(following, kind):
            return 0
        if kind == "gpu_types" or shapes.kind_at(item.text, self.site) == kind:
            return following
        if shapes.stem(item.text) == shapes.stem(last.text) or cues_in(tokens[link:following]) & Cue.TO:
            return following
        is_followed = (
            tokens.after(following).has(Cue.CONTENT)
            and len(item.text) > 1
            and item.has(Cue.WORD | Cue.TOPIC)
            and not tokens.after(following).plays(Role.LIKE_A_JOB)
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
            is_whole |= tokens.after(following).plays(Role.LIKE_A_JOB)
            is_alike = is_whole and (item.has(Cue.CONTENT | Cue.REMARK) or self._is_corrected(item))
        return following if is_joined and is_alike else 0

    def _is_letter(self, place: int, kind: str) -> bool:
        return kind in ("zones", "racks") and len(self.tokens.at(place).text) == 1 and self.fits(place, kind)

    def _is_link(self, place: int, kind: str) -> bool:
        token = self.tokens.at(place)
        if token.has(Cue.TO) or token.text == "-":
            ends = self.tokens.before(place).text, self.tokens.after(place, Cue.THE).text
            is_a_choice = token.text == "a" and self.tokens.after(place).has(Cue.THE)
            is_a_choice |= self.tokens.play(Role.CHANGING) and self.tokens.before(place - 1, Cue.PLACE).plays(
                Role.FROM
            )
            return kind != "gpu_types" and not is_a_choice and bool(shapes.between(*ends))
        is_noch = token.plays(Role.NOR) and self.tokens.play(Role.NEITHER)
        return (
            token.text == ","
            or is_noch
            or (token.has(Cue.AND | Cue.OR) and not token.plays(Role.THEN | Role.ALSO))
        )

    def _starts_anew(self, start: int, places: list[int], kind: str) -> bool:
        """In `avoid n1, n2 is fine` the last name belongs to the next clause."""
        tokens = self.tokens
        link = cues_in(tokens[places[-2] + 1 : places[-1]])
        before, after = tokens.opening(start), tokens.rest(places[-1])
        if link & Cue.NOT:
            return False
        is_set_off = link & Cue.PAUSE and not link & (Cue.AND | Cue.OR)
        if (
            is_set_off
            and after & (Cue.NOT | Cue.IS)
            and cues_in(tokens[places[0] : places[-2]]) & (Cue.AND | Cue.OR)
        ):
            return True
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

    def name(self, first: int, last: int, kind: str, words: list[str]) -> None:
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


def _spelt(token: Token, kind: str) -> str:
    if kind == "gpu_types":
        return token.names[0]
    return f"{token.value:.0f}" if token.has(Cue.NUMBER) and token.text.isalpha() else token.text
