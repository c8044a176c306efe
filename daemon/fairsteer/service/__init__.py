"""The daemon's cycle, and what the commands ask of it."""
