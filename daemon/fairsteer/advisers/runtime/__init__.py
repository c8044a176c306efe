"""Predictions of how long jobs run."""
