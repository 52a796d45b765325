"""The frame around a step: the run, the settings, logs and metrics."""
