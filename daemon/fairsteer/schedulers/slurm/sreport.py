"""Each account's own use according to sreport, which reads slurmdbd's hourly sums and not the job records."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError, SchedulerError
from fairsteer.model.jobs import Resource
from fairsteer.model.times import HOUR, Span
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.sreport_text import TRES, Line, Printout, command_for, parse_sreport
from fairsteer.settings.slurm import Slurm
from fairsteer.textfile import display_name, read_text

MAX_BYTES = 64 << 20
NO_USER = "(no user)"
"""Stands for time that the report's total has, and that cannot be traced to an account."""


@dataclass
class Charge:
    """In seconds, without sub-accounts."""

    seconds: float = 0.0
    userless: float = 0.0
    """The part that is no user's, which is how a reservation's idle time appears."""
    rounding: float = 0.0
    """The furthest that sreport's rounding can have moved `seconds`."""


def run_sreport(settings: Slurm, cluster: str, resource: Resource, span: Span, zone: ZoneInfo) -> Printout:
    # sreport moves the range to its own zone's hours, and the runner's zone is UTC.
    launcher = ("env", f"TZ={zone.key}") if span.start % HOUR or span.end % HOUR else ()
    try:
        text = Runner(settings.environment, settings.timeout).ask(
            *(*launcher, "sreport", "--local", "--parsable2", "-tseconds", f"--tres={TRES[resource]}"),
            *("cluster", "AccountUtilizationByUser", "tree", f"cluster={cluster}"),
            *(f"start=uts{span.start}", f"end=uts{span.end}", "format=cluster,account,login,tresname,used"),
        )
        return parse_sreport(text, "sreport's answer", resource, zone)
    except InputError as error:
        raise SchedulerError(str(error)) from None
    except SchedulerError as error:
        if "No valid TRES" in str(error):
            fix = f"Slurm does not record {TRES[resource]}; see AccountingStorageTRES, or use --resource"
        else:
            fix = f"Or give --sreport a file with the output of: {command_for(resource)}"
        raise SchedulerError(f"{error} {fix}") from None


def read_sreport(path: Path, resource: Resource, zone: ZoneInfo) -> Printout:
    return parse_sreport(read_text(path, MAX_BYTES), display_name(path), resource, zone)


def charges(printout: Printout, cluster: str) -> dict[str, Charge]:
    """An account's line includes its sub-accounts, so its own use is built from its users' lines.

    What an account has beyond its users can be placed only where the indentation shows the tree.
    """
    lines = [line for line in printout.lines if line.cluster in ("", cluster)]
    half = printout.unit / 2 if printout.unit > 1 else 0.0
    result = {line.account: Charge() for line in lines}
    for line in (line for line in lines if line.of_user):
        result[line.account].seconds += line.seconds
        result[line.account].rounding += half
    extra = _beyond_children(lines, half) if _is_tree(lines) else _beyond_users(lines, half)
    for account, (seconds, rounding) in extra.items():
        charge = result.setdefault(account, Charge())
        charge.seconds, charge.userless = charge.seconds + seconds, seconds
        charge.rounding += rounding
    return result


def is_whole(printout: Printout, cluster: str) -> bool:
    """False where it was narrowed to some accounts or users, or `PrivateData` hid the others."""
    lines = [line for line in printout.lines if line.cluster in ("", cluster)]
    return not lines or any(map(_is_root, lines))


def _is_root(line: Line) -> bool:
    return line.account == "root" and not line.of_user


def _is_tree(lines: list[Line]) -> bool:
    """Without `tree`, only the padding of right-aligned names looks like indentation."""
    depths = {line.account: line.depth for line in lines if not line.of_user}
    stepped = all(line.depth == depths.get(line.account, -2) + 1 for line in lines if line.of_user)
    return stepped and any(line.depth for line in lines) and sum(not line.depth for line in lines) == 1


def _beyond_children(lines: list[Line], half: float) -> dict[str, tuple[float, float]]:
    left, figures, above = Counter[str](), Counter[str](), list[Line]()
    for line in lines:
        while above and above[-1].depth >= line.depth:
            above.pop()
        if above:
            left[above[-1].account] -= line.seconds
            figures[above[-1].account] += 1
        if not line.of_user:
            above.append(line)
            left[line.account] += line.seconds
            figures[line.account] += 1
    return {name: (rest, half * figures[name]) for name, rest in left.items() if rest > half * figures[name]}


def _beyond_users(lines: list[Line], half: float) -> dict[str, tuple[float, float]]:
    users = [line.seconds for line in lines if line.of_user]
    rest = sum(line.seconds for line in lines if _is_root(line)) - sum(users)
    rounding = half * (len(users) + 1)
    return {NO_USER: (rest, rounding)} if rest > rounding else {}
