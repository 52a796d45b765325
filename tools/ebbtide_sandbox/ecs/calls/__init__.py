"""One function for each ECS operation, named after it."""
