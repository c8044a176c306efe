"""Which nodes suit a job, and when to move work."""
