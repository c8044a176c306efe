"""The packed copy of ended records. The next save of a cluster's records fills it."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "volumes",
        sa.Column("cluster", sa.Text(), primary_key=True),
        *(
            sa.Column(name, sa.BigInteger(), primary_key=True, autoincrement=False)
            for name in ("revision", "part")
        ),
        *(
            sa.Column(name, sa.BigInteger(), nullable=False)
            for name in ("records", "first_time", "from_time", "to_time")
        ),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("ids", sa.LargeBinary(), nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        # They are compressed already.
        op.execute("ALTER TABLE volumes ALTER content SET STORAGE EXTERNAL, ALTER ids SET STORAGE EXTERNAL")
