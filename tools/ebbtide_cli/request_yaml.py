"""The earlier home of a name that is now the client's."""

from ebbtide.client._request_yaml import parse_yaml

__all__ = ["parse_yaml"]
