"""`explain`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, configured, for_each, show
from fairsteer.cli.watching import named_stores
from fairsteer.errors import InputError
from fairsteer.model.text import listed

if TYPE_CHECKING:
    from fairsteer.service.explain import Explanation
    from fairsteer.store.store import Store

app = typer.Typer()


@app.command()
def explain(
    subject: Annotated[
        str, typer.Argument(metavar="DOMAIN-OR-JOB", help="A domain, one of its accounts, or a job's id.")
    ],
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.ClusterName = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Say why a domain stands where it does, or whether steering is why a job waits."""
    from fairsteer.service.connect import open_scheduler
    from fairsteer.service.explain import Explainer

    places, _ = named_stores(config, store, cluster)
    measured = [name for name, place in places.items() if place.cycles.last(measured=True)]
    explainers = {name: Explainer(places[name]) for name in measured or places}
    if domain := next(filter(None, (each.find_domain(subject) for each in explainers.values())), None):

        def work(name: str) -> Answer:
            if name not in explainers or domain not in explainers[name].domains:
                raise InputError(f"no cycle has measured {domain} here yet")
            return _explained(explainers[name].domain(domain))

        for_each(list(places), work, format)
    elif subject[:1].isdigit():
        name = _home_of(subject, places)
        view = configured(config).on(name)
        scheduler = open_scheduler(view, places[name], tasks=True)
        answer = _explained(Explainer(places[name]).job(subject, scheduler, view))
        if len(places) > 1:
            text = f"On cluster {name}:\n{answer.text}"
            answer = replace(answer, data={"cluster": name} | answer.data, text=text)
        show(answer, format)
    else:
        domains = listed(next(iter(explainers.values())).domains, 20)
        raise InputError(f"{subject!r} is no domain and no job id; the domains are {domains}")


def _home_of(job: str, places: dict[str, "Store"]) -> str:
    """Each cluster numbers its own jobs, so one id may be on several."""
    homes = [name for name, place in places.items() if len(places) == 1 or place.jobs.runs_of(job)]
    if len(homes) != 1:
        seen = f"{listed(homes, 20)} each have a job {job}" if homes else f"job {job} is not in the store yet"
        raise InputError(f"{seen}; add --cluster NAME")
    return homes[0]


def _explained(result: "Explanation") -> Answer:
    from fairsteer.cli import views

    position = views.position_json(result.position) if result.position else None
    data = {"subject": result.subject, "explanation": result.sentences, "domain": position}
    data |= asdict(result.figures) if result.figures else {}
    return Answer(data, "\n".join(views.paragraph(sentence, "  ") for sentence in result.sentences))
