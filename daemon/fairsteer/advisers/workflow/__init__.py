"""Graphs of tasks with a deadline."""
