"""Failures, brought about on purpose under the real daemon. docs/failures.md lists them."""
