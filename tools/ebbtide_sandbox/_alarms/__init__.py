"""CloudWatch alarms: their states, composites, history and events."""
