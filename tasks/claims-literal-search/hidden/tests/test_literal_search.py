from typing import Any

import pytest

from tests.conftest import Api

DESCRIPTIONS = [
    "50% of the roof",
    "Fence, 50 metres",
    "Valve A_1",
    "Valve AB1",
    "Photos in C:\\claims\\_new",
    "The holder's shed! [urgent] *",
]


def found(api: Api, **params: Any) -> list[int]:
    return sorted(claim["id"] for claim in api.get("/claims", **params)["items"])


@pytest.mark.parametrize(
    ("q", "ids"),
    [
        ("50%", [1]),
        ("%", [1]),
        ("a_1", [3]),
        ("_", [3, 5]),
        ("\\", [5]),
        ("\\_", [5]),
        ("'s shed!", [6]),
        ("[urgent] *", [6]),
        ("VALVE", [3, 4]),
        ("", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_the_query_is_plain_text(api: Api, q: str, ids: list[int]) -> None:
    policy = api.policy()
    for description in DESCRIPTIONS:
        api.claim(policy, description=description)
    assert found(api, q=q) == ids


def test_it_combines_with_other_filters(api: Api) -> None:
    api.claim(description="50% of the roof")
    approved = api.approved(description="50% of the wall")
    api.approved(description="50 tiles")
    assert found(api, q="50%", status="approved") == [approved]
