"""From what a table calls a domain to the policy's name for it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache

from fairsteer.model.text import listed
from fairsteer.settings.yamlfile import suggest


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Without the case, spacing and punctuation in which two people's spellings differ."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("&", " and ")
    return "/".join(" ".join(re.findall(r"[^\W_]+", part)) for part in text.split("/"))


class DomainNames:
    """A nested domain goes by its own name too, unless another has the same."""

    def __init__(
        self,
        names: Collection[str],
        aliases: Mapping[str, str],
        passed_over: Collection[str] = (),
    ) -> None:
        """`passed_over` are names that are no mistake in a table, though they are none of `names`."""
        self._names = names
        self._exact = {name.lower(): name for name in names}
        self._aliases = {plain(text): name for text, name in aliases.items()}
        self._passed_over = {plain(s) for name in passed_over for s in (name, name.rpartition("/")[2])}
        self._meanings: dict[str, list[str]] = defaultdict(list)
        for name in names:
            for spelling in {plain(name), plain(name.rpartition("/")[2])}:
                self._meanings[spelling].append(name)

    def meanings(self, text: str) -> list[str]:
        text = self._aliases.get(plain(text), text)
        exact = self._exact.get(text.lower())
        return [exact] if exact else self._meanings.get(plain(text), [])

    def knows(self, text: str) -> bool:
        return bool(self.meanings(text)) or plain(self._aliases.get(plain(text), text)) in self._passed_over

    def find(self, text: str) -> str | None:
        """None for a name that is passed over. Raises `ValueError` with the fix for any other."""
        meanings = self.meanings(text)
        if len(meanings) == 1:
            return meanings[0]
        if not meanings and self.knows(text):
            return None
        text = self._aliases.get(plain(text), text)[:200]
        if meant := meanings or [name for name in self._names if f"/{plain(text)}/" in f"/{plain(name)}/"]:
            raise ValueError(f"{text!r} does not name one innermost domain; write one of {listed(meant)}")
        spellings = [*self._names, *(name.rpartition("/")[2] for name in self._names)]
        fix = suggest(text, spellings) or (
            f"write one of {listed(self._names)}, or list it under the table's `aliases` or `ignore`"
        )
        raise ValueError(f"the policy has no domain {text!r}; {fix}")
