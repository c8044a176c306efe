"""A real, throwaway Slurm and PostgreSQL, run as plain processes."""
