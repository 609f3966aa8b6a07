from typing import Any

import pytest

from tests.conftest import CLAIM, POLICY, Api


def item(category: str, cents: int) -> dict[str, Any]:
    return {"category": category, "description": "A thing", "amount_cents": cents}


def itemised(api: Api, *items: dict[str, Any], **sublimits: int) -> int:
    total = sum(each["amount_cents"] for each in items)
    return api.claim(api.policy(sublimits=sublimits), items=items, amount_cents=total)


def item_paths(api: Api, claim: int) -> list[str]:
    return [f"/claims/{claim}/items/{each['id']}" for each in api.get(f"/claims/{claim}/items")]


def test_a_policy_keeps_its_sublimits(api: Api) -> None:
    sublimits = {"valuables": 0, "contents": 500_000}
    created = api.post("/policies", **POLICY, sublimits=sublimits)
    api.restart()
    assert created["sublimits"] == api.get(f"/policies/{created['id']}")["sublimits"] == sublimits
    assert api.get(f"/policies/{api.policy()}")["sublimits"] == {}


def test_bad_sublimits_are_refused(api: Api) -> None:
    assert api.refusal("/policies", **POLICY, sublimits={"contents": 500_001}) == (
        422,
        "bad_sublimit",
    )
    assert api.refusal("/policies", **POLICY, sublimits={"pets": 1})[0] == 422
    assert api.refusal("/policies", **POLICY, sublimits={"contents": -1})[0] == 422


def test_items_are_listed_in_order_and_stay_out_of_the_claim(api: Api) -> None:
    items = [item("valuables", 700), item("building", 300)]
    claim = itemised(api, *items)
    listed = api.get(f"/claims/{claim}/items")
    assert listed == [
        sent | {"id": got["id"], "declined_reason": None}
        for sent, got in zip(items, listed, strict=True)
    ]
    assert "items" not in api.get(f"/claims/{claim}")


def test_bad_items_file_nothing(api: Api) -> None:
    body = CLAIM | {"policy_id": api.policy()}
    assert api.refusal("/claims", **body, items=[item("building", 59_999)]) == (
        422,
        "items_mismatch",
    )
    assert api.refusal("/claims", **body, items=[item("pets", 60_000)])[0] == 422
    assert (
        api.refusal("/claims", **body, items=[item("building", 60_000), item("contents", 0)])[0]
        == 422
    )
    assert api.get("/claims")["items"] == []


def test_an_added_item_raises_the_amount_until_approval(api: Api) -> None:
    claim = itemised(api, item("building", 20_000))
    response = api.http.post(f"/claims/{claim}/items", json=item("contents", 5_000))
    assert (response.status_code, response.json()) == (201, api.get(f"/claims/{claim}/items")[1])
    api.post(f"/claims/{claim}/review")
    api.post(f"/claims/{claim}/items", **item("contents", 1_000))
    approved = api.post(f"/claims/{claim}/approve")
    assert (approved["amount_cents"], approved["payout_cents"]) == (26_000, 16_000)
    assert api.refusal(f"/claims/{claim}/items", **item("contents", 1)) == (409, "wrong_status")


def test_an_item_is_declined_once_in_review_and_through_its_own_claim(api: Api) -> None:
    claim, other = itemised(api, item("building", 20_000)), itemised(api, item("building", 5))
    [path] = item_paths(api, claim)
    assert api.refusal(f"{path}/decline", reason="Old") == (409, "wrong_status")
    api.post(f"/claims/{claim}/review")
    api.post(f"/claims/{other}/review")
    api.post(f"/claims/{other}/items", **item("contents", 5))
    foreign = item_paths(api, other)[-1].replace(f"/claims/{other}/", f"/claims/{claim}/")
    assert api.refusal(f"{foreign}/decline", reason="Old") == (404, "item_not_found")
    assert api.refusal(f"{path}/decline", reason=" ")[0] == 422
    assert api.post(f"{path}/decline", reason="Old")["declined_reason"] == "Old"
    assert api.refusal(f"{path}/decline", reason="Old") == (409, "already_declined")
    approved = api.post(f"/claims/{claim}/approve")
    assert (approved["amount_cents"], approved["payout_cents"]) == (20_000, 0)


def test_sublimits_cap_whole_categories_after_declines(api: Api) -> None:
    items = [
        item("valuables", 40_000),
        item("valuables", 40_000),
        item("valuables", 10_000),
        item("electronics", 9_000),
        item("building", 25_000),
    ]
    claim = itemised(api, *items, valuables=50_000, electronics=0, contents=5)
    api.post(f"/claims/{claim}/review")
    api.post(f"{item_paths(api, claim)[2]}/decline", reason="No receipt")
    fields = ("category", "claimed_cents", "declined_cents", "covered_cents")
    rows = [
        ("building", 25_000, 0, 25_000),
        ("electronics", 9_000, 0, 0),
        ("valuables", 90_000, 10_000, 50_000),
    ]
    assert api.get(f"/claims/{claim}/settlement") == {
        "categories": [dict(zip(fields, row, strict=True)) for row in rows],
        "covered_cents": 75_000,
        "payout_cents": 65_000,
    }
    api.post(f"/claims/{claim}/approve")
    api.post(f"/claims/{claim}/pay")
    assert [payment.amount_cents for payment in api.ledger()] == [65_000]


def test_the_policy_limit_still_applies(api: Api) -> None:
    policy = api.policy(deductible_cents=0, limit_cents=40_000)
    claim = api.approved(policy, items=[item("building", 30_000), item("contents", 30_000)])
    working = api.get(f"/claims/{claim}/settlement")
    assert (working["covered_cents"], working["payout_cents"]) == (60_000, 40_000)


def test_old_claims_and_empty_lists_are_lump_sums(upgraded: Api) -> None:
    assert upgraded.get("/policies/1")["sublimits"] == {}
    for claim in (2, upgraded.claim(1, items=[], amount_cents=80_000)):
        assert upgraded.get(f"/claims/{claim}/items") == []
        assert upgraded.get(f"/claims/{claim}/settlement") == {
            "categories": [],
            "covered_cents": 80_000,
            "payout_cents": 70_000,
        }
        assert upgraded.refusal(f"/claims/{claim}/items", **item("contents", 1)) == (
            409,
            "not_itemised",
        )


@pytest.mark.parametrize("view", ["items", "settlement"])
def test_an_unknown_claim_is_not_found(api: Api, view: str) -> None:
    assert api.http.get(f"/claims/9/{view}").json().get("error") == "claim_not_found"
