"""The cluster that a stack owns, and what is in it."""
