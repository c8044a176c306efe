"""The read-only dashboard, its JSON API and its metrics."""
