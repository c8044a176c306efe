"""A simulated cluster behind the scheduler interface."""
