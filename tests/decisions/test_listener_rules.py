"""Wildcards and priorities, held against matching real requests."""

from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.decisions._listener_rules import Rule, addresses_of, choose_priority
from ebbtide.decisions._routes import new_group_name, url_of

patterns = st.text("ab*?", min_size=1, max_size=3)
TEXTS = ["".join(letters) for size in range(7) for letters in product("abc", repeat=size)]


def rule(priority, host="*", path="/*"):
    return Rule(f"rule/{priority}", priority, frozenset({(host, path)}))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(patterns, patterns)
def test_covering_and_overlapping_agree_with_the_requests_that_match(one, other):
    mine, theirs = ({text for text in TEXTS if fnmatchcase(text, pattern)} for pattern in (one, other))

    assert rule(1, one).overlaps([(other, "/*")]) == bool(mine & theirs)
    assert theirs <= mine or not rule(1, one).covers_any([(other, "/*")])


def test_a_chosen_priority_is_ahead_of_what_would_hide_it_and_behind_what_it_would_hide():
    rules = [rule(3, path="/admin/*"), rule(4, "other.example.org"), rule(6, "*.example.com")]

    assert {choose_priority(addresses_of({"hosts": ["a.example.com"]}), rules, str(seed)) for seed in range(9)} == {5}


@pytest.mark.parametrize(
    ("route", "url"),
    [
        ({"hosts": ["*.example.com", "a.example.com"], "paths": ["/api/*"]}, "http://a.example.com:8080/api/"),
        ({"paths": ["/*"]}, "http://edge.example.net:8080"),
        ({"hosts": ["*.example.com"]}, None),
    ],
)
def test_a_url_has_no_wildcard(route, url):
    assert url_of(route, {"protocol": "HTTP", "port": 8080, "dnsName": "edge.example.net"}) == url


def test_long_names_stay_apart_and_within_what_aws_takes():
    names = {new_group_name("internal-" + "x" * 30, f"web_{number}", "") for number in range(50)}

    assert (len(names), {len(name) for name in names}) == (50, {28})
    assert not any(name.startswith("internal-") or "_" in name for name in names)
