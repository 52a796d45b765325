"""One-off tasks, and the tasks that a teardown waits for."""
