"""What a green `restart` or `scale` must mean in ECS."""

from collections import defaultdict


class OnCallWatch:
    """A part of `Watch`, which calls it."""

    def __init__(self, sandbox, require, staleness):
        self._sandbox, self._require, self._staleness = sandbox, require, staleness
        self._counts = defaultdict(list)

    def note_counts(self):
        """Call this before each write to a service and after each look of a scale's, which holds no lock."""
        for each in self._sandbox.ecs.services():
            key = each["clusterArn"].rpartition("/")[2], each["serviceName"]
            self._counts[key].append((self._sandbox.now, each["desiredCount"], each["runningCount"]))

    def check_scaled(self, result, cluster, counts):
        """A scaler may have added tasks."""
        self.note_counts()
        since = result.started_at.timestamp() - self._staleness
        for name, count in counts.items():
            seen = {(desired, running) for at, desired, running in self._counts[cluster, name] if at >= since}
            was_set = any(desired == count for desired, _ in seen) or self._was_written(name, count, since)
            is_true = was_set and any(min(pair) >= count for pair in seen)
            self._require(is_true, "green means scaled", f"{result.request_id} {name}={count}, ECS had {seen}")

    def _was_written(self, name, count, since):
        writes = (
            each.params for each in self._sandbox.calls if each.operation == "UpdateService" and each.time >= since
        )
        return any((each["service"], each.get("desiredCount")) == (name, count) for each in writes)

    def check_restarted(self, result, cluster, name):
        tasks = (each for each in self._sandbox.ecs.tasks(cluster) if each["group"] == f"service:{name}")
        began = [each["createdAt"] for each in tasks if each["desiredStatus"] == "RUNNING"]
        is_true = all(at >= result.started_at.timestamp() - 0.001 for at in began)
        self._require(is_true, "green means restarted", f"{result.request_id} {name}")
