"""What a stack owns: how each kind is planned, changed, checked and removed."""
