"""Makes all that is kept of one report: its files, each lead's page, its messages and revised editions."""

import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.model.times import MINUTE, Span
from fairsteer.publish.agenda import Order
from fairsteer.publish.making import Request, make_report
from fairsteer.publish.messages import letter, notice
from fairsteer.publish.revisions import delivered, newest_editions
from fairsteer.publish.site import Draft, Site, recipients
from fairsteer.reports.model import Report
from fairsteer.reports.privacy import find_domain, narrowed
from fairsteer.reports.render import ReportFormat, render
from fairsteer.service.sources import Sources
from fairsteer.store.outbox import Channel, Delivery
from fairsteer.store.reports import WHOLE, Kept, Kind, Parcel

_ALWAYS_KEPT: tuple[ReportFormat, ...] = ("json", "text")


def draft(site: Site, order: Order, now: int) -> Draft:
    """The revised editions come first, and are of the same view of the store as the report that tells."""
    with closing(Sources(config_file=site.file, store_url=site.store_url)) as sources:
        sources.config = site.config
        with sources.one_view():
            desk = _Desk(site, sources, now)
            report = desk.report(order.span)
            parcel = desk.parcel(report, order.kind)
            if not order.announced:
                return Draft([parcel], desk.warnings)
            parcels = [*desk.revised(report), desk.announced(parcel, report)]
    return Draft(parcels, list(dict.fromkeys(desk.warnings)))


@dataclass
class _Desk:
    site: Site
    sources: Sources
    now: int
    warnings: list[str] = field(default_factory=list)

    def report(self, span: Span) -> Report:
        zone = self.sources.timeline.zone
        start, end = (datetime.fromtimestamp(moment, zone) for moment in span)
        return make_report(self.sources, Request(start, end, hide_users=self.site.config.reports.hide_users))

    def revised(self, report: Report) -> Iterator[Parcel]:
        editions = newest_editions(self.sources.pool)
        for revision in report.revisions:
            span = Span(_epoch(revision.start), _epoch(revision.end))
            yield self.parcel(self.report(span), "closed", editions[span].edition + 1)

    def parcel(self, report: Report, kind: Kind, edition: int = 1) -> Parcel:
        settings, period = self.site.config.reports, report.periods[-1]
        kept = Kept(
            kind=kind,
            name="",
            clusters=sorted(self.site.config.cluster_names),
            period_start=_epoch(period.start),
            period_end=_epoch(period.end),
            as_of=_epoch(report.as_of or period.end),
            made_at=self.now,
            digest=period.policy,
            resource=period.resource,
            timezone=report.policy_timezone,
            hours=delivered(period),
            mae=period.mae,
            attainable_mae=period.attainable_mae,
            edition=edition,
            tells_revisions=bool(report.revisions),
        )
        files = self._files(report, WHOLE, dict.fromkeys([*_ALWAYS_KEPT, *settings.formats]))
        saving = self._delivery("folder", "", WHOLE, {"formats": settings.formats})
        return Parcel(kept._replace(name=_name(kept)), files, [saving] if settings.folder else [])

    def announced(self, parcel: Parcel, report: Report) -> Parcel:
        settings, kind = self.site.config.reports, parcel.kept.kind
        files, pages = dict(parcel.files), {WHOLE: report}
        deliveries = [self._delivery("webhook", n, WHOLE, notice(report, kind)) for n in settings.webhooks]
        # A revision is told only once, so those who got the closed period's report must get this one.
        for lead_of, address in recipients(settings.mail, "closed" if report.revisions else kind):
            if lead_of not in pages and (page := self._page(report, lead_of)):
                pages[lead_of] = page
                files |= self._files(page, lead_of, settings.formats)
            if lead_of in pages:
                message = letter(pages[lead_of], kind, list(settings.formats))
                deliveries.append(self._delivery("mail", address, lead_of, message))
        return Parcel(parcel.kept, files, [*parcel.deliveries, *deliveries])

    def _page(self, report: Report, name: str) -> Report | None:
        try:
            return narrowed(report, find_domain(name, [d.name for d in report.periods[-1].domains]))
        except InputError:
            self.warnings.append(f"{name!r} under `leads` is not one domain of the policy, so gets no page")
            return None

    def _files(
        self, report: Report, domain: str, formats: Iterable[ReportFormat]
    ) -> dict[tuple[str, str], bytes]:
        """One format that fails must not hold back the others."""
        files: dict[tuple[str, str], bytes] = {}
        for format in formats:
            try:
                rendered = render(report, format)
            except Exception as error:
                if format == "json":
                    raise
                self.warnings.append(f"the {format} file could not be made, and is left out: {error}")
            else:
                files[domain, format] = rendered.content
                self.warnings += rendered.warnings
        return files

    def _delivery(self, channel: Channel, target: str, domain: str, message: dict[str, Any]) -> Delivery:
        return Delivery(str(uuid.uuid4()), channel, target, domain, message, self.now)


def _epoch(moment: str) -> int:
    return int(datetime.fromisoformat(moment).timestamp())


def _name(kept: Kept) -> str:
    def stamp(moment: int) -> str:
        at = datetime.fromtimestamp(moment, ZoneInfo(kept.timezone))
        return at.strftime("%Y-%m-%dT%H%M%S").removesuffix("00").removesuffix("T0000")

    clusters = re.sub(r"[^\w+-]", "_", "+".join(kept.clusters), flags=re.ASCII)[:80]
    state = "final" if kept.kind == "closed" else f"as-of-{stamp(kept.as_of - kept.as_of % MINUTE)}"
    edition = f"-edition-{kept.edition}" if kept.edition > 1 else ""
    return f"{clusters}-{stamp(kept.period_start)}-{state}{edition}"
