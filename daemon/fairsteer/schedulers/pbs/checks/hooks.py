"""Whether jobs are given their domain, and whether anything checks the names that users type."""

from collections.abc import Iterator

from fairsteer.model.findings import Finding, Level
from fairsteer.model.text import listed
from fairsteer.schedulers.pbs.checks.case import DOMAIN_PRIORITY, Case
from fairsteer.schedulers.pbs.hook import hook_table
from fairsteer.schedulers.pbs.site import HOOK

_EVENTS = {"queuejob", "modifyjob"}
_INSTALL = "Run `fairsteer pbs hook`, and then `qmgr < install.qmgr` as it says."
_UPDATE = "Run `fairsteer pbs hook`, and then `qmgr < update.qmgr` as it says."


def check(case: Case) -> Iterator[Finding]:
    site, wanted = case.site, hook_table(case.reach.rules, case.settings)
    installed = (site.hooks or {}).get(HOOK, frozenset()) >= _EVENTS
    table = site.hook_table if installed and isinstance(site.hook_table, dict) else {}
    if case.uses(DOMAIN_PRIORITY) and site.hooks is not None:
        if not table:
            message = f"no hook {HOOK} tells which domain a job is in"
            yield Finding(Level.NO_EFFECT, "hook", message, _INSTALL, DOMAIN_PRIORITY)
        elif table.get("rules") != wanted["rules"]:
            message = "the hook has the domains of another policy, so new jobs can be put in the wrong one"
            yield Finding(Level.WARNING, "hook", message, _UPDATE, DOMAIN_PRIORITY)
    if table and table.get("members") != wanted["members"]:
        message = "the hook has other members than `pbs.members` and `pbs.membership` say"
        yield Finding(Level.WARNING, "membership", message, _UPDATE)
    elif not table and case.settings.membership == "hook":
        yield from _unchecked(case)


def _unchecked(case: Case) -> Iterator[Finding]:
    """PBS checks a job's group itself, and who may use a queue."""
    hooks = case.site.hooks
    if typed := " or ".join(sorted(case.reach.matches & {"account", "project"})):
        seen = "nothing checks that" if hooks is not None else "only root can see whether a hook checks that"
        others = [name for name, events in (hooks or {}).items() if "queuejob" in events]
        unless = f"If {f'hook {listed(others)}' if others else 'something else'} checks it"
        yield Finding(
            Level.WARNING,
            "membership",
            f"a user can type any {typed}, and so use another domain's share; {seen}",
            f"{_INSTALL} {unless}, set `pbs.membership: elsewhere`.",
        )
