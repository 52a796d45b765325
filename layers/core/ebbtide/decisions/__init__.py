"""Pure functions. No AWS call and no clock."""
