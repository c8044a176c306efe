"""Kept reports with their files, how far reporting has got, and the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _needed(kind: type, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind(), nullable=False) for name in names]


def _of_report(**how: bool) -> sa.Column:
    return sa.Column("report_id", sa.BigInteger(), sa.ForeignKey("reports.id", ondelete="CASCADE"), **how)


def upgrade() -> None:
    op.create_table(
        "reports",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        *_needed(sa.Text, "kind", "name", "digest", "resource", "timezone"),
        *_needed(sa.BigInteger, "period_start", "period_end", "as_of", "made_at"),
        *_needed(sa.Integer, "edition"),
        *_needed(sa.Boolean, "tells_revisions"),
        *_needed(sa.JSON, "clusters", "hours"),
        sa.Column("mae", sa.Double()),
        sa.Column("attainable_mae", sa.Double()),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "report_files",
        _of_report(primary_key=True),
        sa.Column("domain", sa.Text(), primary_key=True),
        sa.Column("format", sa.Text(), primary_key=True),
        *_needed(sa.LargeBinary, "content"),
    )
    op.create_table(
        "report_marks",
        sa.Column("cluster", sa.Text(), primary_key=True),
        *_needed(sa.BigInteger, "closed_to", "scheduled_to"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), primary_key=True),
        _of_report(nullable=False),
        *_needed(sa.Text, "channel", "target", "domain", "status", "detail"),
        *_needed(sa.JSON, "message"),
        *_needed(sa.Integer, "attempts"),
        *_needed(sa.BigInteger, "next_at"),
        sa.Column("tried_at", sa.BigInteger()),
    )
    op.create_index("deliveries_by_status", "deliveries", ["status"])
    op.create_index("deliveries_by_report", "deliveries", ["report_id"])
