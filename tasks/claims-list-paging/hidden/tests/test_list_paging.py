from datetime import date
from typing import Any

from tests.conftest import Api


def listed(api: Api, **params: Any) -> tuple[list[int], int]:
    page = api.get("/claims", **params)
    return [claim["id"] for claim in page["items"]], page["total"]


def test_the_total_follows_each_filter_and_their_combination(api: Api) -> None:
    first, second = api.policy(), api.policy()
    api.claim(first, description="Leaking roof")
    api.approved(first, description="Leaking tap")
    api.claim(first)
    api.claim(second, description="Leaking roof")
    assert listed(api)[1] == 4
    assert listed(api, status="approved") == ([2], 1)
    assert listed(api, policy_id=first)[1] == 3
    assert listed(api, q="roof")[1] == 2
    assert listed(api, q="leaking", policy_id=first, status="submitted") == ([1], 1)
    assert listed(api, status="paid") == ([], 0)


def test_every_page_gives_the_same_total_and_no_claim_twice(api: Api) -> None:
    policy = api.policy()
    for _ in range(5):
        api.claim(policy)
    api.claim()
    pages = [listed(api, policy_id=policy, per_page=2, page=page) for page in (1, 2, 3, 4)]
    assert pages == [([5, 4], 5), ([3, 2], 5), ([1], 5), ([], 5)]


def test_the_filing_date_comes_before_the_id(api: Api) -> None:
    for day in (16, 10, 16, 12):
        api.today = date(2025, 6, day)
        api.claim()
    assert listed(api) == ([3, 1, 4, 2], 4)
