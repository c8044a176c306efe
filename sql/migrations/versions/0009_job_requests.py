"""What the daemon saw of waiting jobs, from which job classes are learnt."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "job_requests",
        sa.Column("cluster", sa.Text(), primary_key=True),
        sa.Column("submit_time", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("job_id", sa.Text(), primary_key=True),
        sa.Column("words", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("memory", "cpus")),
    )
