"""What routes mean for a deploy: which group and rule each one is, what is in its way, and its service's part."""
