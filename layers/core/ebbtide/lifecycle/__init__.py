"""A run's course, whatever it touches: accepting the request, planning, rolling back and ending."""
