"""Where a command goes: the installation, profile and Region that its flags name."""

import os
from dataclasses import dataclass
from shlex import quote

import boto3
from botocore.exceptions import NoRegionError, ProfileNotFound

from ebbtide.client import Client, ConfigurationError


@dataclass(frozen=True)
class Target:
    installation: str = "ebbtide"
    profile: str | None = None
    region: str | None = None

    def client(self) -> Client:
        if self.profile is None and self.region is None:
            return Client(self.installation)
        # The AWS CLI prefers AWS_REGION to the profile's own, and boto3 does not read it.
        region = self.region or os.environ.get("AWS_REGION") or None
        try:
            session = boto3.Session(profile_name=self.profile, region_name=region)
        except ProfileNotFound as error:
            name = error.kwargs["profile"]
            sentence = f"There is no AWS profile named {name}: `aws configure list-profiles` lists those that you have."
            raise ConfigurationError(sentence) from None
        if session.region_name is None:
            raise NoRegionError
        return Client(self.installation, session=session)

    def as_flags(self) -> str:
        """Return what another command needs to reach the same place, to append to it."""
        installation = None if self.installation == "ebbtide" else self.installation
        flags = {"--installation": installation, "--profile": self.profile, "--region": self.region}
        return "".join(f" {flag} {quote(value)}" for flag, value in flags.items() if value)
