"""Accounting files in, job records out."""
