"""The advisers. They compute, and leave reading files, the store and the scheduler to their callers."""
