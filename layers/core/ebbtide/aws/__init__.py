"""Calls to ECS and its neighbours: paging, batching and error translation."""
