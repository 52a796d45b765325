"""Task definition revisions."""
