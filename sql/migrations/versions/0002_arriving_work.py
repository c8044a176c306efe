"""Each domain's rate of arriving work, and whether it is short of its due or past it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("arriving", "lent_hours"):
        op.add_column("cycle_domains", sa.Column(name, sa.Double(), nullable=False, server_default="0"))
    op.add_column(
        "cycle_domains", sa.Column("short", sa.Boolean(), nullable=False, server_default=sa.false())
    )
