"""The command line: it parses flags, calls `ebbtide.client`, and shows what comes back."""
