"""A run's course, whatever it touches: admission, the plan, rollback and the ending."""
