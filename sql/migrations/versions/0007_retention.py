"""How far history has been dropped, the counts of what went, and indexes that skip old history."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for name in ("jobs_from", "jobs_cut_to", "cycles_from", "journal_from", "thinned_to"):
        op.add_column("clusters", sa.Column(name, sa.BigInteger()))
    op.create_table(
        "dropped_counts",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("cluster", "source", "lever", "outcome")),
        sa.Column("dropped", sa.BigInteger(), nullable=False),
    )
    op.create_index("cycles_by_time", "cycles", ["cluster", "at"])
    op.create_index("journal_by_cluster", "journal", ["cluster", "id"])
    op.create_index("journal_by_lever", "journal", ["cluster", "lever", "status", "at"])
