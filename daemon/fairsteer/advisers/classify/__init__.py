"""Tells from what is known at submission which class a job will turn out to be."""
