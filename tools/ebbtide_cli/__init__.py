"""The command line: a thin client of an installation."""
