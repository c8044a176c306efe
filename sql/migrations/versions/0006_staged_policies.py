"""Policies that wait for a second person, and what was approved for each cluster."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "staged_policies",
        sa.Column("id", _SERIAL, primary_key=True),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("clusters", "document", "review")),
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("file", "digest", "staged_by", "reason", "state", "remark")
        ),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("staged_at", "expires_at")),
        *(sa.Column(name, sa.Text()) for name in ("base", "decided_by")),
        sa.Column("decided_at", sa.BigInteger()),
    )
    op.create_table(
        "mandates",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("cluster", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("digest", sa.Text()),
        sa.Column("document", sa.JSON()),
        sa.Column("change_id", sa.BigInteger()),
    )
