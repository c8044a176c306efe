"""Usage tables and the deviation report."""
