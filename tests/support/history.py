"""A store with a past: weeks of cycles, writes and jobs."""

from sqlalchemy import select

from fairsteer.model.times import DAY, HOUR
from fairsteer.store import schema
from fairsteer.store.store import Store
from support.stage import START, Stage, steering


def steered(database, days, policy=None, **config):
    """On each of the days, three cycles see jobs that ran, and a queue that changes the priorities."""
    stage, store = Stage(), Store(database, "c")
    loop = steering(stage, store, policy=policy, **config)
    for name in ("ai", "mat", "bio"):
        stage.waits(name, 8)
    for turn, day in enumerate(days):
        for hour in (6, 7, 8):
            stage.now = START + day * DAY + hour * HOUR
            stage.ran(("bio", "ai", "mat")[turn % 3], 10 * (turn + 1), hours=1, ago=hour)
            cycle, _ = loop.cycle()
            assert cycle.healthy, cycle
    return stage, store, loop


def contents(database, *but):
    """Every row of every table that the database has, by column."""
    with database.reading() as connection:
        return {
            table.name: [
                row._asdict() for row in connection.execute(select(table).order_by(*table.primary_key))
            ]
            for table in schema.tables_of(connection)
            if table.name not in but
        }
