"""What every step shares: settings, telemetry, the lock check and the deadline."""
