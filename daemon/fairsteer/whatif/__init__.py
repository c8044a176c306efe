"""Replays of a trace under strategies and policies, and what is made of them."""
