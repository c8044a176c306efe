"""Why a request gets no answer, in a form that serves both a page and JSON."""

import re
from collections.abc import Mapping

from fairsteer.errors import InputError

_FLAG = re.compile(r"(?<![\w'-])--(from|to|domain|cluster)\b")


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        problem: str,
        fix: str,
        parameter: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(problem)
        self.status, self.problem, self.fix, self.parameter = status, problem, fix, parameter
        self.headers = dict(headers or {})


def refusal_of(error: InputError) -> Refusal:
    """The commands' messages read `problem; fix`, and name as flags what are parameters here."""
    flag = _FLAG.search(str(error))
    problem, _, fix = _FLAG.sub(r"`\1`", str(error)).rpartition("; ")
    if "--policy" in fix and not flag:
        fix = "start `fairsteer serve` with `--policy FILE`"
    if not problem:
        problem, fix = fix, "tell whoever runs this dashboard"
    return Refusal(400 if flag else 409, problem, fix, flag[1] if flag else None)


def unavailable(problem: str, fix: str = "try again shortly") -> Refusal:
    return Refusal(503, problem, fix, headers={"Retry-After": "15"})
