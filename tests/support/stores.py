"""For tests that look into a store."""

from fairsteer.model.jobs import Job, Size
from fairsteer.model.times import HOUR
from support.stage import START


def rows(database, query):
    with database.reading() as connection:
        return [tuple(row) for row in connection.exec_driver_sql(query)]


def settled(number, gpus=1):
    return Job("c", str(number), START, "ai", start=START, end=START + HOUR, elapsed=HOUR, size=Size(gpus))
