"""Checks calls against the policies in a template."""
