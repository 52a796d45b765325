"""A model of EventBridge Scheduler. The groups and their tags stay in moto."""
