"""The three-way rule for simple resources, on seeded random settings."""

import random

import pytest

from ebbtide.model.records import _OwnedResource
from ebbtide.resources.simple.comparing import changes_for, standing_fields
from ebbtide.resources.terms import after

TUNED = ("min",)


def settings(generator):
    return {name: generator.randint(0, 2) for name in ("min", "a", "b") if generator.random() < 0.7}


@pytest.mark.parametrize("is_going_back", [False, True])
def test_each_field_ends_as_the_rule_says_and_a_repeat_changes_nothing(is_going_back):
    generator = random.Random(7)
    for _ in range(2000):
        desired, applied, live = (settings(generator) for _ in range(3))
        standing = TUNED if is_going_back else standing_fields(TUNED, desired, applied, _OwnedResource())

        result = after(live, changes_for(desired, applied, live, standing))

        for name in ("min", "a", "b"):
            is_tuned = name in TUNED and live.get(name) != applied.get(name)
            stays = name not in desired | applied or (
                is_tuned and (is_going_back or desired.get(name) == applied.get(name))
            )
            assert result.get(name) == (live if stays else desired).get(name)
        assert changes_for(desired, desired, result, TUNED) == {}
