"""The advisers' models, and values that are text, such as a job's preferred features."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "advice",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("cluster", "name")),
        sa.Column("made_at", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("in_use", "note")),
        *(sa.Column(name, sa.BigInteger()) for name in ("data_from", "data_to")),
        sa.Column("scores", sa.JSON(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("tried_at", sa.BigInteger(), nullable=False),
        sa.Column("trouble", sa.Text(), nullable=False),
    )
    changes = ("old_text", "new_text")
    added = {"plan_changes": changes, "journal": changes, "holdings": ("original_text", "written_text")}
    for table, names in added.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text()))
