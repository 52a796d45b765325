"""Requests, results, stored records and errors."""
