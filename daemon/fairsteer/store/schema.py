"""A store's format, and the migrations that lead from one to the next."""

from functools import cache

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData, Table

from fairsteer.shipped import shipped
from fairsteer.store import tables


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(shipped("sql") / "migrations").replace("%", "%%"))
    return config


@cache
def versions() -> tuple[str, ...]:
    """Those that this program knows, oldest first."""
    return tuple(script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions())[::-1]


def version_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def migrate(connection: Connection, to: str = "head") -> None:
    """Within the caller's transaction."""
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, to)


def tables_of(connection: Connection) -> list[Table]:
    """As the database has them, each after those that it refers to. A site's own tables are left out."""
    found = MetaData()
    found.reflect(connection, only=lambda name, _: name in tables.metadata.tables, resolve_fks=False)
    return [found.tables[table.name] for table in tables.metadata.sorted_tables if table.name in found.tables]
