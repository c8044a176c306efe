"""Everything that decides. No I/O and no clock."""
