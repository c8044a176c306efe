"""Each cluster's lease, and the daemons that watch it."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "leases",
        sa.Column("cluster", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text()) for name in ("token", "holder", "failsafe")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("since", "expires", "turn_at")),
        *(
            sa.Column(name, sa.BigInteger(), nullable=False)
            for name in ("epoch", "seconds", "generation", "turn", "revision")
        ),
        *(sa.Column(name, sa.BigInteger()) for name in ("turn_epoch", "failsafe_at", "failsafe_cycle")),
    )
    op.create_table(
        "daemons",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("cluster", "token")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("name", "place")),
        sa.Column("expires", sa.Double(), nullable=False),
    )
