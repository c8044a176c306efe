"""The advisers within the daemon: their chores beside the cycles, and their part in one."""
