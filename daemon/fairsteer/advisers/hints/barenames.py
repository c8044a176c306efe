"""Tells what a name stands for when no noun beside it says so."""

import re

from fairsteer.advisers.hints import shapes
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.landmarks import BY_A_JOB, is_by_a_job
from fairsteer.advisers.hints.namelists import LEVELS, Lists
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import cues_in


class BareNames:
    def __init__(self, lists: Lists) -> None:
        self.tokens, self.site, self.lists = lists.tokens, lists.site, lists

    def kind_at(self, place: int) -> str:
        tokens, token = self.tokens, self.tokens[place]
        if token.has(Cue.MODEL):
            return "gpu_types"
        first = (shapes.written_out(token.text, self.site) or [token.text.partition("[")[0] + "0"])[0]
        lead = tokens.before(place, Cue.THE | Cue.QUOTE)
        if token.has(Cue.CONTENT | Cue.GEOGRAPHY | Cue.COMPASS) and (
            kind := shapes.kind_at(first, self.site)
        ):
            return kind
        if token.has(Cue.COMPASS) and tokens.before(place).has(
            Cue.THE
        ):  # the north zone, and not the south one
            is_elided = tokens.after(place).value == 1 or tokens.after(place).has(
                Cue.BREAK | Cue.IS | Cue.NOT
            )
            return tokens.at(tokens.seek(place, -1, Cue.NAMED)).kind if is_elided else ""
        if kind := self._kind_of_a_letter(place):
            return kind
        if token.has(Cue.GEOGRAPHY):
            opening = tokens.opening(place)
            is_of_others = opening & Cue.CONTENT and not opening & (Cue.ASKING | Cue.AGAINST)
            is_placed = lead.has(Cue.ON | Cue.TO | Cue.AGAINST | Cue.WANT | Cue.EXCEPT)
            return "regions" if is_placed and not is_of_others else ""
        if not (token.has(Cue.IDENTIFIER | Cue.WORD | Cue.TOPIC) or token.plays(Role.SERVICE)):
            return ""
        if lead.has(Cue.QUEUE) and lead is tokens.before(place):  # project bio-2291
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
            is_placed |= lead.has(Cue.IS) and tokens.before(place - 1).has(Cue.NODE)  # our nodes are phys11
            is_judged = cues_in(tokens[place + 1 : place + 5]) & (Cue.AGAINST | Cue.PLEASE | Cue.WEAK)
            is_numbered = "[" in token.text or re.search(r"(\D0\d+|[a-z-]{2}\d{3,})$", first)
            is_placed &= not (
                lead.has(Cue.OF | Cue.ON | Cue.TO)
                and (
                    tokens.before(place - 1).has(Cue.WORD | Cue.IDENTIFIER)
                    or tokens.after(place).has(Cue.CONTENT)
                )
                and self.lists.text[token.start].isupper()
            )
            return "nodes" if is_numbered or ((is_placed or is_judged) and not lead.plays(Role.FOR)) else ""
        if token.has(Cue.IDENTIFIER):
            is_adjective = tokens.after(place).has(
                Cue.NAMED
                | Cue.LEVEL
                | Cue.DEVICE
                | Cue.STORE
                | Cue.MODEL
                | Cue.NETWORK
                | Cue.FABRIC
                | Cue.ADDRESS
            )
            is_adjective |= self._is_a_feature(place)
            is_a_subject = not tokens.opening(place) & ~Cue.THE and tokens.after(place).has(
                Cue.IS | Cue.WHERE | Cue.BAD
            )
            return (
                "jobs"
                if (is_landmark or is_a_subject) and not is_adjective and not token.text[0].isdigit()
                else ""
            )
        is_whole = tokens.after(place, Cue.QUOTE).has(Cue.BREAK | Cue.ASKING | Cue.IS | Cue.WHERE | Cue.JOB)
        if tokens.after(place).plays(Role.LIKE_A_JOB) and token.has(Cue.WORD | Cue.TOPIC):
            return "jobs" if is_landmark else ""
        link = tokens.before(place, Cue.TO | Cue.OF | Cue.QUOTE | Cue.WITH)
        is_beside = link.has(Cue.NEAR | Cue.TOGETHER | Cue.WHERE) or link.plays(Role.LIKE_A_JOB)
        is_known = token.has(Cue.WORD) or lead.has(Cue.QUOTE) or token.plays(Role.SERVICE)
        is_known |= link.plays(Role.LIKE_A_JOB)
        is_beside |= (
            link.has(Cue.THAN) and link is tokens.before(place) and bool(tokens.opening(place) & Cue.SAME)
        )
        is_beside |= link.has(Cue.CALLED) and tokens.before(place - 1).has(Cue.ANY)
        return (
            "jobs"
            if is_landmark and is_whole and is_known and (is_beside or token.plays(Role.SERVICE))
            else ""
        )

    def _kind_of_a_letter(self, place: int) -> str:
        """`avoid zone a, prefer c` and `rack 3 is down, use 4` leave the noun out."""
        tokens, token = self.tokens, self.tokens[place]
        earlier = tokens.at(tokens.seek(place, -1, Cue.NAMED | Cue.NUMBER | Cue.DEVICE))
        if not (earlier.value and earlier.names and earlier.kind in LEVELS.values()):
            return ""
        last = earlier.names[-1]
        is_a_letter = len(last) == len(token.text) == 1 and last.isalpha() and token.has(Cue.WORD | Cue.A)
        is_alike = is_a_letter or (last.isdigit() and token.text.isdigit())
        is_judged = tokens.before(place, Cue.THE | Cue.ON | Cue.GLUE).has(
            Cue.ASKING | Cue.AGAINST | Cue.GOOD | Cue.FLIPS
        )
        is_whole = tokens.after(place, Cue.GLUE).has(Cue.BREAK | Cue.ASKING)
        is_a_subject = not tokens.opening(place) & ~Cue.THE and tokens.after(place).has(Cue.IS | Cue.NOT)
        return earlier.kind if is_alike and ((is_judged and is_whole) or is_a_subject) else ""

    def _is_a_feature(self, place: int) -> bool:
        """`a node with avx-512`, unlike `share a node with etl-nightly`."""
        tokens = self.tokens
        link = tokens.past(place, -1, Cue.A | Cue.GLUE)
        is_had = tokens.at(link).has(Cue.WITH) and tokens.before(link).has(Cue.LEVEL)
        return is_had and not tokens.opening(place) & (BY_A_JOB | Cue.SAME | Cue.DIFFERENT | Cue.NOT)
