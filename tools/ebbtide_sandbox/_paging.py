"""Cuts a listing into pages. A token names the last item given, so a deletion between pages skips nothing."""

from ebbtide_sandbox.calls import AwsFault, Json

_TOKEN_PREFIX = "after:"


def page(items: dict[str, Json], size: int, token: str | None, bad_token_code: str) -> tuple[list[Json], str | None]:
    """Return one page in the order of the keys, and the token of the next."""
    if token and not token.startswith(_TOKEN_PREFIX):
        raise AwsFault(bad_token_code, "The specified next token is not valid.")
    last = (token or "").removeprefix(_TOKEN_PREFIX)
    keys = sorted(key for key in items if key > last)
    return [items[key] for key in keys[:size]], _TOKEN_PREFIX + keys[size - 1] if len(keys) > size else None
