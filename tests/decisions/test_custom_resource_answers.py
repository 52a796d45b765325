import json

from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.decisions._custom_resources import answer_body
from ebbtide.model._managers import Answer

EVENT = {"StackId": "s" * 250, "RequestId": "r" * 36, "LogicalResourceId": "L" * 255}


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(min_size=1, max_size=5), st.integers(0, 5000), st.integers(0, 200))
def test_an_answer_fits_and_keeps_its_ends_and_its_first_attributes(piece, repeats, services):
    attributes = {"Stack": "shop"} | {f"Url.web-{number}": "https://shop.example.com" for number in range(services)}
    reason = f"first{piece * repeats}last"

    body = answer_body(EVENT, Answer(is_success=False, reason=reason, attributes=attributes))

    answer = json.loads(body)
    assert len(body) <= 4096
    assert (answer["Reason"][:5], answer["Reason"][-4:], answer["Data"]["Stack"]) == ("first", "last", "shop")
