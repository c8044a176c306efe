"""The first schema, with views for people who query the store."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

BYTEWISE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
VIEWS = {
    "latest_shares": """
        SELECT c.cluster, c.at, c.period_start, c.period_end, d.domain, d.rank, d.target_share,
               d.attainable_share, d.delivered_share, d.delivered_hours, d.cap
        FROM cycles c JOIN cycle_domains d ON d.cycle_id = c.id
        WHERE c.id IN (SELECT max(id) FROM cycles WHERE digest IS NOT NULL GROUP BY cluster)
    """,
    "deviations": """
        SELECT c.cluster, c.id AS cycle_id, c.at, c.period_start, d.domain,
               d.delivered_share - d.target_share AS deviation,
               d.attainable_share - d.target_share AS demand_gap,
               d.delivered_share - d.attainable_share AS scheduling_gap
        FROM cycles c JOIN cycle_domains d ON d.cycle_id = c.id
    """,
}


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("cluster", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("parent", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "name"),
    )
    op.create_table(
        "clusters",
        sa.Column("cluster", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("polled_from", sa.BigInteger(), nullable=True),
        sa.Column("polled_to", sa.BigInteger(), nullable=True),
        sa.Column("rescanned_at", sa.BigInteger(), nullable=True),
        sa.Column("changed_from", sa.BigInteger(), nullable=True),
        sa.Column("windows_to", sa.BigInteger(), nullable=True),
        sa.Column("first_time", sa.BigInteger(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=True),
        sa.Column("windows_basis", sa.Text(), nullable=True),
        sa.Column("paused", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("cluster"),
    )
    op.create_table(
        "cycles",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("cluster", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("period_start", sa.BigInteger(), nullable=True),
        sa.Column("period_end", sa.BigInteger(), nullable=True),
        sa.Column("capacity", sa.Double(), nullable=True),
        sa.Column("busy", sa.Double(), nullable=True),
        sa.Column("mae", sa.Double(), nullable=True),
        sa.Column("attainable_mae", sa.Double(), nullable=True),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("cycles_by_cluster", "cycles", ["cluster", "id"], unique=False)
    op.create_table(
        "holdings",
        sa.Column("cluster", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("field", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("original", sa.BigInteger(), nullable=True),
        sa.Column("written", sa.BigInteger(), nullable=True),
        sa.Column("lever", sa.Text(), nullable=False),
        sa.Column("loaded", sa.Text(), nullable=False),
        sa.Column("yielded", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "kind", "name", "field"),
    )
    op.create_table(
        "jobs",
        sa.Column("cluster", BYTEWISE, autoincrement=False, nullable=False),
        sa.Column("job_id", BYTEWISE, autoincrement=False, nullable=False),
        sa.Column("submit_time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("partition_name", sa.Text(), nullable=False),
        sa.Column("qos", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("gpu_types", sa.Text(), nullable=False),
        sa.Column("reservation", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("group_name", sa.Text(), nullable=False),
        sa.Column("eligible_time", sa.BigInteger(), nullable=True),
        sa.Column("start_time", sa.BigInteger(), nullable=True),
        sa.Column("end_time", sa.BigInteger(), nullable=True),
        sa.Column("elapsed", sa.Double(), nullable=False),
        sa.Column("suspended", sa.Double(), nullable=False),
        sa.Column("gpus", sa.Double(), nullable=False),
        sa.Column("cpus", sa.Double(), nullable=False),
        sa.Column("nodes", sa.Double(), nullable=False),
        sa.Column("billing", sa.Double(), nullable=False),
        sa.Column("shards", sa.Double(), nullable=False),
        sa.Column("timelimit", sa.Double(), nullable=True),
        sa.Column("runtime", sa.Double(), nullable=True),
        sa.Column("tasks", sa.Integer(), nullable=False),
        sa.Column("blocked", sa.Boolean(), nullable=False),
        sa.Column("first_time", sa.BigInteger(), nullable=False),
        sa.Column("last_time", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "job_id", "submit_time"),
    )
    op.create_index("jobs_by_time", "jobs", ["cluster", "last_time", "first_time"])
    for name, rows in (("jobs_open", "end_time IS NULL"), ("jobs_reserving", "state = 'RESERVATION'")):
        op.create_index(name, "jobs", ["cluster"], sqlite_where=sa.text(rows), postgresql_where=sa.text(rows))
    op.create_table(
        "job_days",
        sa.Column("cluster", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("day", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("submitted", sa.BigInteger(), nullable=False),
        sa.Column("ended", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "day"),
    )
    op.create_table(
        "tallies",
        sa.Column("cluster", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("basis", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("start_time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("end_time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("horizon", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "basis", "start_time", "end_time", "horizon"),
    )
    op.create_table(
        "imports",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "rejected_rows",
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("import_id", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.Column("line", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["import_id"], ["imports.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "journal",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("cycle_id", sa.BigInteger(), nullable=True),
        sa.Column("cluster", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("field", sa.Text(), nullable=True),
        sa.Column("lever", sa.Text(), nullable=True),
        sa.Column("domain", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("old_value", sa.BigInteger(), nullable=True),
        sa.Column("new_value", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("journal_by_cycle", "journal", ["cycle_id"], unique=False)
    op.create_index("journal_by_status", "journal", ["cluster", "status"], unique=False)
    op.create_table(
        "period_targets",
        sa.Column("cluster", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("period_start", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("targets", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "digest", "period_start"),
    )
    op.create_table(
        "policies",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("cluster", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("document", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "usage_windows",
        sa.Column("cluster", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("start_time", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("domain", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("end_time", sa.BigInteger(), nullable=False),
        sa.Column("hours", sa.Double(), nullable=False),
        sa.Column("waiting_hours", sa.Double(), nullable=False),
        sa.Column("runtime", sa.Double(), nullable=False),
        sa.Column("jobs", sa.Integer(), nullable=False),
        sa.Column("long_jobs", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "start_time", "domain"),
    )
    op.create_table(
        "cycle_domains",
        sa.Column("cycle_id", sa.BigInteger(), nullable=False),
        sa.Column("domain", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("waiting_jobs", sa.Integer(), nullable=False),
        sa.Column("target_share", sa.Double(), nullable=False),
        sa.Column("attainable_share", sa.Double(), nullable=False),
        sa.Column("delivered_share", sa.Double(), nullable=False),
        sa.Column("delivered_hours", sa.Double(), nullable=False),
        sa.Column("booked_hours", sa.Double(), nullable=False),
        sa.Column("due_hours", sa.Double(), nullable=False),
        sa.Column("need", sa.Double(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("cap", sa.Double(), nullable=False),
        sa.Column("running", sa.Double(), nullable=False),
        sa.Column("waiting", sa.Double(), nullable=False),
        sa.Column("passed_over", sa.Double(), nullable=False),
        sa.Column("triggered", sa.Boolean(), nullable=False),
        sa.Column("starved", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["cycle_id"], ["cycles.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cycle_id", "domain"),
    )
    op.create_table(
        "plan_changes",
        sa.Column("cycle_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("field", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("old_value", sa.BigInteger(), nullable=True),
        sa.Column("new_value", sa.BigInteger(), nullable=True),
        sa.Column("lever", sa.Text(), nullable=False),
        sa.Column("domain", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["cycle_id"], ["cycles.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("cycle_id", "kind", "name", "field"),
    )
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
