"""Tells a title or a pasted prompt from the top of a table, whose free text may imitate any format."""

import re

_MAX_LINES = 100
_COMMAND = re.compile(r"[$#%>] |^(?:sacct|squeue|curl|cat|zcat|grep|ssh)\s|^\s*-\w")
_PROMPT = re.compile(r"#|```|==> |(?:\(\S+\) )?(?:\[[^\]]{1,200}\]|[^\s;=]{0,200}) ?[$#%>](?: |$)")
_ID_COLUMN = re.compile(r"\bjob_?id(?:raw)?\b", re.IGNORECASE)
_COLUMN = re.compile(r"\b(?:job_?name|account|submit|start|elapsed(?:raw)?)\b", re.IGNORECASE)
_ROW = re.compile(r"\s*\"?\d+(?:[_+.][^\s|;,]*)?\"?\s*[|\t;,]|(?:[^|]*\|){4}|-{3,} -{3,}")


def is_preamble(text: str) -> bool:
    """Whether `text` could stand above a file's first record: it is short, with no header and no row."""
    lines = [line[:2000] for line in text.split("\n") if line.strip()]
    return len(lines) <= _MAX_LINES and not any(map(_is_tabular, lines))


def is_prompt(line: str) -> bool:
    """A shell prompt, a comment or a code fence, as pasting leaves them between and below records."""
    return _PROMPT.match(line) is not None


def _is_tabular(line: str) -> bool:
    if _ROW.match(line) and "$ " not in line.partition("|")[0]:
        return True
    return bool(_ID_COLUMN.search(line) and _COLUMN.search(line) and not _COMMAND.search(line))
