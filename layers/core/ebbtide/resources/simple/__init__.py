"""The engine for simple kinds of resource: all that log groups and scaling have in common."""
