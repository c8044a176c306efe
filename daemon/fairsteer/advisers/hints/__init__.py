"""Wishes for placement, written in plain words."""
