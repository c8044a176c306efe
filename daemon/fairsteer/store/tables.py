"""The tables. Times are seconds since the epoch. A change here needs a migration in sql/migrations."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    literal_column,
)

metadata = MetaData()
_Serial = BigInteger().with_variant(Integer, "sqlite")
_Bytewise = Text().with_variant(Text(collation="C"), "postgresql")
"""Compared without the rules of a language, which would slow down a large index."""
IS_OPEN = literal_column("end_time").is_(None)
IS_RESERVATION = literal_column("state") == literal_column("'RESERVATION'")
"""Spelt out, since a partial index is not used for a bound value."""


def _key(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, primary_key=True, autoincrement=False) for name in names]


def _needed(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _of_cycle() -> Column[int]:
    return Column("cycle_id", BigInteger, ForeignKey("cycles.id", ondelete="CASCADE"), primary_key=True)


jobs = Table(
    "jobs",
    metadata,
    *_key(_Bytewise, "cluster", "job_id"),
    *_key(BigInteger, "submit_time"),
    *_needed(Text, "account", "user_name", "partition_name", "qos", "state", "gpu_types", "reservation"),
    *_needed(Text, "project", "group_name"),
    *_optional(BigInteger, "eligible_time", "start_time", "end_time"),
    *_needed(Double, "elapsed", "suspended", "gpus", "cpus", "nodes", "billing", "shards"),
    *_optional(Double, "timelimit", "runtime"),
    *_needed(Integer, "tasks"),
    *_needed(Boolean, "blocked"),
    *_needed(BigInteger, "first_time", "last_time"),
    Index("jobs_by_time", "cluster", "last_time", "first_time"),
    Index("jobs_open", "cluster", sqlite_where=IS_OPEN, postgresql_where=IS_OPEN),
    Index("jobs_reserving", "cluster", sqlite_where=IS_RESERVATION, postgresql_where=IS_RESERVATION),
)

job_days = Table(
    "job_days",
    metadata,
    *_key(Text, "cluster"),
    *_key(BigInteger, "day"),
    *_needed(BigInteger, "submitted", "ended"),
)

tallies = Table(
    "tallies",
    metadata,
    *_key(Text, "cluster", "basis"),
    *_key(BigInteger, "start_time", "end_time", "horizon"),
    *_needed(BigInteger, "revision"),
    *_needed(LargeBinary, "content"),
)

volumes = Table(
    "volumes",
    metadata,
    *_key(Text, "cluster"),
    *_key(BigInteger, "revision", "part"),
    *_needed(BigInteger, "records", "first_time", "from_time", "to_time"),
    *_needed(LargeBinary, "content", "ids"),
)

imports = Table(
    "imports",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_needed(BigInteger, "at"),
    *_needed(JSON, "summary"),
)

rejected_rows = Table(
    "rejected_rows",
    metadata,
    *_key(Text, "digest"),
    Column("import_id", BigInteger, ForeignKey("imports.id", ondelete="CASCADE"), nullable=False),
    *_needed(Text, "source", "text", "problem"),
    *_needed(BigInteger, "line"),
)

accounts = Table("accounts", metadata, *_key(Text, "cluster", "name"), *_needed(Text, "parent"))

clusters = Table(
    "clusters",
    metadata,
    *_key(Text, "cluster"),
    *_optional(BigInteger, "polled_from", "polled_to", "rescanned_at", "changed_from", "windows_to"),
    *_optional(BigInteger, "first_time", "revision"),
    *_optional(Text, "windows_basis", "paused"),
    *_optional(BigInteger, "jobs_from", "jobs_cut_to", "cycles_from", "journal_from", "thinned_to"),
)

dropped_counts = Table(
    "dropped_counts",
    metadata,
    *_key(Text, "cluster", "source", "lever", "outcome"),
    *_needed(BigInteger, "dropped"),
)

policies = Table(
    "policies",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_needed(Text, "cluster", "digest"),
    *_needed(BigInteger, "since"),
    *_needed(JSON, "document"),
)

staged_policies = Table(
    "staged_policies",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_needed(JSON, "clusters", "document", "review"),
    *_needed(Text, "file", "digest", "staged_by", "reason", "state", "remark"),
    *_needed(BigInteger, "staged_at", "expires_at"),
    *_optional(Text, "base", "decided_by"),
    *_optional(BigInteger, "decided_at"),
)

mandates = Table(
    "mandates",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_needed(Text, "cluster"),
    *_needed(BigInteger, "at"),
    *_needed(JSON, "rules"),
    *_optional(Text, "digest"),
    *_optional(JSON, "document"),
    *_optional(BigInteger, "change_id"),
)

period_targets = Table(
    "period_targets",
    metadata,
    *_key(Text, "cluster", "digest"),
    *_key(BigInteger, "period_start"),
    *_needed(JSON, "targets"),
)

usage_windows = Table(
    "usage_windows",
    metadata,
    *_key(Text, "cluster"),
    *_key(BigInteger, "start_time"),
    *_key(Text, "domain"),
    *_needed(BigInteger, "end_time"),
    *_needed(Double, "hours", "waiting_hours", "runtime"),
    *_needed(Integer, "jobs", "long_jobs"),
)

cycles = Table(
    "cycles",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_needed(Text, "cluster", "mode", "outcome", "verdict"),
    *_needed(BigInteger, "at"),
    *_optional(Text, "digest"),
    *_optional(BigInteger, "period_start", "period_end"),
    *_optional(Double, "capacity", "busy", "mae", "attainable_mae"),
    *_needed(JSON, "findings"),
    Index("cycles_by_cluster", "cluster", "id"),
    Index("cycles_by_time", "cluster", "at"),
)

cycle_domains = Table(
    "cycle_domains",
    metadata,
    _of_cycle(),
    *_key(Text, "domain"),
    *_needed(Integer, "rank", "waiting_jobs"),
    *_needed(
        Double, "target_share", "attainable_share", "delivered_share", "delivered_hours", "booked_hours"
    ),
    *_needed(Double, "due_hours", "need", "weight", "cap", "running", "waiting", "passed_over"),
    *_needed(Boolean, "triggered", "starved"),
    *_needed(Text, "reason"),
    *_needed(Double, "arriving", "lent_hours"),
    *_needed(Boolean, "short"),
)

plan_changes = Table(
    "plan_changes",
    metadata,
    _of_cycle(),
    *_key(Text, "kind", "name", "field"),
    *_optional(BigInteger, "old_value", "new_value"),
    *_needed(Text, "lever", "domain", "reason"),
    *_optional(Text, "old_text", "new_text"),
)

journal = Table(
    "journal",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_needed(BigInteger, "at"),
    *_optional(BigInteger, "cycle_id"),
    *_needed(Text, "cluster", "action", "actor", "status", "detail"),
    *_optional(Text, "kind", "name", "field", "lever", "domain", "reason"),
    *_optional(BigInteger, "old_value", "new_value"),
    *_optional(Text, "old_text", "new_text"),
    Index("journal_by_status", "cluster", "status"),
    Index("journal_by_cycle", "cycle_id"),
    Index("journal_by_cluster", "cluster", "id"),
    Index("journal_by_lever", "cluster", "lever", "status", "at"),
)

holdings = Table(
    "holdings",
    metadata,
    *_key(Text, "cluster", "kind", "name", "field"),
    *_optional(BigInteger, "original", "written"),
    *_needed(Text, "lever", "loaded"),
    *_needed(Boolean, "yielded"),
    *_optional(Text, "original_text", "written_text"),
)

advice = Table(
    "advice",
    metadata,
    *_key(Text, "cluster", "name"),
    *_needed(BigInteger, "made_at"),
    *_needed(Text, "in_use", "note"),
    *_optional(BigInteger, "data_from", "data_to"),
    *_needed(JSON, "scores"),
    *_needed(LargeBinary, "content"),
    *_needed(BigInteger, "tried_at"),
    *_needed(Text, "trouble"),
)

job_requests = Table(
    "job_requests",
    metadata,
    *_key(Text, "cluster"),
    *_key(BigInteger, "submit_time"),
    *_key(Text, "job_id"),
    *_needed(Text, "words"),
    *_optional(Double, "memory", "cpus"),
)

leases = Table(
    "leases",
    metadata,
    *_key(Text, "cluster"),
    *_optional(Text, "token", "holder", "failsafe"),
    *_needed(Double, "since", "expires", "turn_at"),
    *_needed(BigInteger, "epoch", "seconds", "generation", "turn", "revision"),
    *_optional(BigInteger, "turn_epoch", "failsafe_at", "failsafe_cycle"),
)

daemons = Table(
    "daemons",
    metadata,
    *_key(Text, "cluster", "token"),
    *_needed(Text, "name", "place"),
    *_needed(Double, "expires"),
)

reports = Table(
    "reports",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_needed(Text, "kind", "name", "digest", "resource", "timezone"),
    *_needed(BigInteger, "period_start", "period_end", "as_of", "made_at"),
    *_needed(Integer, "edition"),
    *_needed(Boolean, "tells_revisions"),
    *_needed(JSON, "clusters", "hours"),
    *_optional(Double, "mae", "attainable_mae"),
    sqlite_autoincrement=True,
)


def _of_report(**how: Any) -> Column[int]:
    return Column("report_id", BigInteger, ForeignKey("reports.id", ondelete="CASCADE"), **how)


report_files = Table(
    "report_files",
    metadata,
    _of_report(primary_key=True),
    *_key(Text, "domain", "format"),
    *_needed(LargeBinary, "content"),
)

report_marks = Table(
    "report_marks",
    metadata,
    *_key(Text, "cluster"),
    *_needed(BigInteger, "closed_to", "scheduled_to"),
)

deliveries = Table(
    "deliveries",
    metadata,
    *_key(Text, "id"),
    _of_report(nullable=False),
    *_needed(Text, "channel", "target", "domain", "status", "detail"),
    *_needed(JSON, "message"),
    *_needed(Integer, "attempts"),
    *_needed(BigInteger, "next_at"),
    *_optional(BigInteger, "tried_at"),
    Index("deliveries_by_status", "status"),
    Index("deliveries_by_report", "report_id"),
)
