"""From bytes to a valid request. Every way in shares the one in `reader`."""
