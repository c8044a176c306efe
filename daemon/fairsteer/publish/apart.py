"""Makes a report in a process of its own, so that the daemon never loads what draws one."""

from collections.abc import Callable
from functools import partial

from fairsteer.publish.agenda import Order
from fairsteer.publish.site import Draft, Site
from fairsteer.service.apart import Bounds, run_apart


def draft_apart(site: Site, order: Order, now: int, stopping: Callable[[], bool]) -> Draft:
    bounds = Bounds("reports", site.config.reports.timeout)
    return run_apart(partial(_draft, site, order, now), bounds, stopping)


def _draft(site: Site, order: Order, now: int) -> Draft:
    from fairsteer.publish.drafting import draft

    return draft(site, order, now)
