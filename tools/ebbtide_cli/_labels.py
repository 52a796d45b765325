"""The labels that the command line fills in by itself, from a CI system's variables or else from git."""

import os
import subprocess
from contextlib import suppress

_VARIABLES = {
    "commit": ("GITHUB_SHA", "CI_COMMIT_SHA", "CIRCLE_SHA1", "BUILDKITE_COMMIT", "CODEBUILD_RESOLVED_SOURCE_VERSION"),
    "actor": ("GITHUB_ACTOR", "GITLAB_USER_LOGIN", "CIRCLE_USERNAME", "BUILDKITE_BUILD_CREATOR", "CODEBUILD_INITIATOR"),
    "url": ("CI_JOB_URL", "CIRCLE_BUILD_URL", "BUILDKITE_BUILD_URL", "CODEBUILD_BUILD_URL", "BUILD_URL"),
}
_GITHUB_RUN = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}"


def usual_labels(*, with_commit: bool) -> dict[str, str]:
    """Only a deploy has a commit. The checkout that a rollback is sent from says nothing of what it returns to."""
    labels = {key: next(filter(None, map(os.environ.get, names)), "") for key, names in _VARIABLES.items()}
    with suppress(KeyError):
        labels["url"] = _GITHUB_RUN.format_map(os.environ)
    labels["actor"] = labels["actor"] or _git("config", "user.email")
    labels["commit"] = (labels["commit"] or _git("rev-parse", "--verify", "--quiet", "HEAD")) if with_commit else ""
    return {key: text for key, text in labels.items() if text and text.isprintable() and len(text) <= 500}


def _git(*arguments: str) -> str:
    with suppress(OSError):  # There is no git.
        ran = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace", check=False)
        return ran.stdout.strip()
    return ""
