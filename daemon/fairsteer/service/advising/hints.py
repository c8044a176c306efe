"""Hints in the daemon. A cycle reads them by the rules, unless a chore has stored a better reading."""

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from fairsteer.control.levers.base import Ground, Lever
from fairsteer.errors import InputError
from fairsteer.model.actions import Action
from fairsteer.model.advice import Advice
from fairsteer.model.cluster import Snapshot
from fairsteer.model.findings import Finding, Level
from fairsteer.model.hints import Method, Reading, SiteNames
from fairsteer.model.text import counted
from fairsteer.service.advising.chore import Chore, Work
from fairsteer.settings.advisers.hints import Hints
from fairsteer.settings.advisers.job_hints import JobHints
from fairsteer.settings.config import Config
from fairsteer.store.store import Store

if TYPE_CHECKING:
    from fairsteer.advisers.hints.placing.floor import Floor

NAME, LEVER = "hints", "job_hints"
_MOST_ENTRIES = 20_000


def chores(config: Config) -> list[Chore]:
    """The rules need none, so a site that does not name the adviser has only them."""
    wanted = config.cluster.levers.job_hints and config.advisers.hints
    return [Chore(NAME, read_queue, fallback=Method.RULES)] if wanted else []


def floor_of(config: Config, snapshot: Snapshot) -> "Floor":
    from fairsteer.advisers.hints.placing.floor import Floor
    from fairsteer.advisers.hints.placing.topology import read_topology

    return Floor(snapshot.nodes, read_topology(config.cluster.topology))


def _key(text: str, settings: Hints | None) -> str:
    return hashlib.sha256(f"{settings!r} {text}".encode(errors="replace")).hexdigest()[:32]


def _stored(store: Store | None) -> Mapping[str, Reading | None]:
    """None where the rules' reading is the best."""
    advice = store.advice.get(NAME) if store else None
    with suppress(ValueError, AttributeError):
        if advice:
            found = json.loads(advice.content).items()
            return {key: None if data is None else Reading.from_json(data) for key, data in found}
    return {}


def read_queue(work: Work) -> Advice | None:
    """Hints that it has no time for are left to the next run."""
    from fairsteer.advisers.hints.placing.queue import hinted_jobs
    from fairsteer.advisers.hints.reader import open_reader

    config, settings = work.config, work.config.advisers.hints or Hints()
    hints = hinted_jobs(work.snapshot.queue, config.cluster.levers.job_hints or JobHints()).values()
    texts = {_key(text, settings): text for text in hints}
    stored = _stored(work.store)
    if stored.keys() == texts.keys():
        return None
    readings = {key: each for key, each in stored.items() if key in texts}
    reader, names = open_reader(settings), floor_of(config, work.snapshot).site_names
    deadline = time.monotonic() + config.advisers.training.timeout / 4
    for key, text in texts.items():
        if key not in readings and time.monotonic() < deadline:
            reading = reader.read(text, names)
            # After a failure of the encoder or the endpoint, the hint is tried again.
            if reading.method is not Method.RULES or not reader.notes:
                readings[key] = None if reading.method is Method.RULES else reading
    chosen = Method.ENDPOINT if settings.endpoint else Method.ENCODER if settings.encoder else Method.RULES
    used = {each.method for each in readings.values() if each}
    method = max(used or [Method.RULES], key=list(Method).index) if reader.notes else chosen
    note = "; ".join([f"Waiting jobs have {counted(len(texts), 'hint')}", *reader.notes])
    content = json.dumps({key: each and _without_words(each).to_json() for key, each in readings.items()})
    return Advice(NAME, work.now, method, note, content=content.encode())


def _without_words(reading: Reading) -> Reading:
    """Of what users wrote, the store keeps only the names in intents, while their jobs wait."""
    intents = tuple(intent._replace(words="") for intent in reading.intents)
    return reading._replace(intents=intents, not_understood=())


@lru_cache(maxsize=4096)
def _by_rules(text: str, names: SiteNames) -> Reading:
    from fairsteer.advisers.hints.reader import by_rules

    return by_rules(text, names)


def levers(config: Config, ground: Ground, store: Store | None) -> list[Lever]:
    from fairsteer.advisers.hints.placing.floor import Floor
    from fairsteer.advisers.hints.placing.lever import JobHintsLever
    from fairsteer.advisers.hints.placing.queue import HintedQueue, hinted_jobs

    snapshot, settings = ground.queue.snapshot, config.cluster.levers.job_hints or JobHints()
    try:
        floor, findings = floor_of(config, snapshot), []
    except InputError as error:
        fault = Finding(Level.NO_EFFECT, "topology", str(error), "correct the file under `topology`", LEVER)
        floor, findings = Floor((), {}), [fault]
    texts, stored = hinted_jobs(snapshot.queue, settings), _stored(store if chores(config) else None)
    distinct = {
        text: stored.get(_key(text, config.advisers.hints)) or _by_rules(text, floor.site_names)
        for text in set(texts.values())
    }
    queue = HintedQueue(snapshot, floor, settings, ground.original)
    hinted = list(queue.place({job: distinct[text] for job, text in texts.items()}))
    since = min((job.detail.submit for job in texts), default=None)
    entries = (
        store.journal.entries(_MOST_ENTRIES, since, lever=LEVER, action=Action.STEER)
        if store and since is not None
        else []
    )
    return [JobHintsLever(ground, queue, hinted, (e.change for e in entries if e.change), findings)]
