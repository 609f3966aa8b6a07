from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from tests.conftest import CLAIM, Api


def file(api: Api, key: str, **changes: Any) -> tuple[int, Any]:
    body = CLAIM | {"policy_id": 1} | changes
    response = api.http.post("/claims", json=body, headers={"Idempotency-Key": key})
    return response.status_code, response.json()


def test_a_repeat_returns_the_claim_as_it_stands(upgraded: Api) -> None:
    status, claim = file(upgraded, "k")
    assert status == 201
    reviewed = upgraded.post(f"/claims/{claim['id']}/review")
    upgraded.restart()
    assert file(upgraded, "k") == (200, reviewed)
    assert upgraded.statuses(claim["id"]) == ["submitted", "in_review"]
    assert upgraded.get("/claims")["total"] == 4


def test_the_order_of_the_fields_does_not_matter(upgraded: Api) -> None:
    _, claim = file(upgraded, "k")
    body = dict(reversed((CLAIM | {"policy_id": 1}).items()))
    again = upgraded.http.post("/claims", json=body, headers={"Idempotency-Key": "k"})
    assert (again.status_code, again.json()) == (200, claim)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("policy_id", 2),
        ("description", "Other"),
        ("incident_on", "2025-03-03"),
        ("amount_cents", 1),
    ],
)
def test_a_key_cannot_be_used_for_another_claim(upgraded: Api, field: str, value: object) -> None:
    file(upgraded, "k")
    status, body = file(upgraded, "k", **{field: value})
    assert (status, body.get("error")) == (409, "key_reused")
    assert upgraded.get("/claims")["total"] == 4


def test_a_refused_request_leaves_its_key_free(upgraded: Api) -> None:
    assert file(upgraded, "k", incident_on="2020-01-01")[0] == 422
    assert [file(upgraded, "k")[0] for _ in range(2)] == [201, 200]


def test_other_keys_and_no_key_file_new_claims(api: Api) -> None:
    policy = api.policy()
    ids = [file(api, key)[1]["id"] for key in ("k", "K", "k" * 64)]
    assert [*ids, api.claim(policy), api.claim(policy)] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("length", [0, 65])
def test_a_key_of_the_wrong_length_is_refused(upgraded: Api, length: int) -> None:
    assert file(upgraded, "k" * length)[0] == 422


def test_retries_that_overlap_file_one_claim(api: Api) -> None:
    api.policy()
    api.claim(1)
    with ThreadPoolExecutor(4) as pool:
        statuses = sorted(pool.map(lambda _: file(api, "k")[0], range(4)))
    assert statuses == [200, 200, 200, 201]
