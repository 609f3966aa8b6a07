from datetime import date
from typing import Any

import pytest

from tests.conftest import Api

DECISION = {"outcome": "denied", "decided_by": "adjuster-1", "note": "Receipt seen"}


def rejected(api: Api) -> int:
    claim = api.claim()
    api.post(f"/claims/{claim}/reject", reason="Wear and tear")
    return claim


def lodge(api: Api, claim: int) -> int:
    return int(api.post(f"/claims/{claim}/appeals", grounds="It was new")["id"])


def decide(api: Api, appeal: int, **changes: str) -> Any:
    return api.post(f"/appeals/{appeal}/decide", **DECISION | changes)


def last_line(api: Api, claim: int) -> tuple[str, str]:
    line = api.get(f"/claims/{claim}/history")[-1]
    assert api.get(f"/claims/{claim}")["status"] == line["status"]
    return line["status"], line["note"]


def test_a_claim_rejected_before_the_upgrade_can_be_appealed(upgraded: Api) -> None:
    response = upgraded.http.post("/claims/3/appeals", json={"grounds": " The hob was new "})
    assert response.status_code == 201
    assert response.json() == {
        "id": 1,
        "claim_id": 3,
        "grounds": "The hob was new",
        "lodged_on": "2025-06-16",
        "due_on": "2025-06-30",
        "state": "open",
        "decided_by": None,
        "decided_on": None,
        "note": None,
    }
    upgraded.restart()
    assert upgraded.get("/appeals/1") == response.json()
    assert last_line(upgraded, 3) == ("under_appeal", "The hob was new")


@pytest.mark.parametrize(
    ("day", "due"), [(20, "2025-07-04"), (21, "2025-07-04"), (22, "2025-07-04"), (23, "2025-07-07")]
)
def test_the_due_date_counts_working_days(upgraded: Api, day: int, due: str) -> None:
    upgraded.today = date(2025, 6, day)
    assert upgraded.get(f"/appeals/{lodge(upgraded, 3)}")["due_on"] == due


def test_the_window_is_thirty_days_from_the_latest_rejection(upgraded: Api) -> None:
    upgraded.today = date(2025, 7, 5)
    assert upgraded.refusal("/claims/3/appeals", grounds="Late") == (409, "appeal_too_late")
    upgraded.today = date(2025, 7, 4)
    decide(upgraded, lodge(upgraded, 3))
    upgraded.today = date(2025, 8, 3)
    assert lodge(upgraded, 3) == 2


def test_only_a_rejected_claim_can_be_appealed(upgraded: Api) -> None:
    lodge(upgraded, 3)
    for claim in (1, 2, 3):
        assert upgraded.refusal(f"/claims/{claim}/appeals", grounds="Why") == (409, "wrong_status")


def test_the_usual_moves_do_not_get_round_an_appeal(api: Api) -> None:
    claim = rejected(api)
    assert api.refusal(f"/claims/{claim}/review") == (409, "wrong_status")
    lodge(api, claim)
    for step in ("review", "approve", "reject", "pay"):
        assert api.refusal(f"/claims/{claim}/{step}", reason="No") == (409, "wrong_status")


def test_a_granted_appeal_reopens_the_claim(api: Api) -> None:
    claim = rejected(api)
    appeal = lodge(api, claim)
    api.today = date(2025, 6, 18)
    granted = decide(api, appeal, outcome="granted")
    closing = [granted[field] for field in ("state", "decided_by", "decided_on", "note")]
    assert closing == ["granted", "adjuster-1", "2025-06-18", "Receipt seen"]
    assert last_line(api, claim) == ("in_review", "Receipt seen")
    api.post(f"/claims/{claim}/approve")
    assert api.post(f"/claims/{claim}/pay")["payout_cents"] == 50_000


def test_denied_and_withdrawn_appeals_both_count_towards_the_limit(api: Api) -> None:
    claim = rejected(api)
    lodge(api, rejected(api))
    decide(api, lodge(api, claim))
    assert last_line(api, claim) == ("rejected", "Receipt seen")
    withdrawn = api.http.post(f"/appeals/{lodge(api, claim)}/withdraw").json()
    assert (withdrawn["decided_on"], withdrawn["decided_by"]) == ("2025-06-16", None)
    assert last_line(api, claim) == ("rejected", "Appeal withdrawn")
    assert [appeal["state"] for appeal in api.get(f"/claims/{claim}/appeals")] == [
        "denied",
        "withdrawn",
    ]
    api.today = date(2025, 12, 1)
    assert api.refusal(f"/claims/{claim}/appeals", grounds="Again") == (409, "appeal_limit")


def test_a_second_appeal_needs_another_decider_and_leaves_the_first_closed(api: Api) -> None:
    claim = rejected(api)
    first = lodge(api, claim)
    decide(api, first)
    second = lodge(api, claim)
    assert api.refusal(f"/appeals/{first}/decide", **DECISION) == (409, "appeal_closed")
    assert api.refusal(f"/appeals/{first}/withdraw") == (409, "appeal_closed")
    assert api.refusal(f"/appeals/{second}/decide", **DECISION) == (409, "same_decider")
    assert decide(api, second, decided_by="adjuster-2")["state"] == "denied"


def test_bad_requests_change_nothing(upgraded: Api) -> None:
    assert upgraded.refusal("/claims/3/appeals", grounds=" ")[0] == 422
    appeal = lodge(upgraded, 3)
    for change in ({"outcome": "withdrawn"}, {"outcome": "open"}, {"note": ""}):
        assert upgraded.refusal(f"/appeals/{appeal}/decide", **DECISION | change)[0] == 422
    assert upgraded.get(f"/appeals/{appeal}")["state"] == "open"
    assert upgraded.refusal("/claims/9/appeals", grounds="Why") == (404, "claim_not_found")
    assert upgraded.http.get("/claims/9/appeals").json()["error"] == "claim_not_found"
    assert upgraded.refusal("/appeals/9/withdraw") == (404, "appeal_not_found")
    assert upgraded.http.get("/appeals/9").json()["error"] == "appeal_not_found"


def test_the_queue_and_the_report_follow_the_due_dates(api: Api) -> None:
    claims = [rejected(api) for _ in range(6)]
    api.today = date(2025, 6, 17)
    later = lodge(api, claims[0])
    api.today = date(2025, 6, 16)
    first, second, on_time, late, dropped = (lodge(api, claim) for claim in claims[1:])
    api.today = date(2025, 6, 30)
    decide(api, on_time)
    assert api.get("/appeals", overdue="true") == []
    api.today = date(2025, 7, 1)
    decide(api, late, outcome="granted")
    api.post(f"/appeals/{dropped}/withdraw")
    assert [appeal["id"] for appeal in api.get("/appeals")] == [first, second, later]
    assert [appeal["id"] for appeal in api.get("/appeals", overdue="true")] == [first, second]
    assert api.get("/reports/appeals") == {
        "open": 3,
        "overdue": 2,
        "granted": 1,
        "denied": 1,
        "withdrawn": 1,
        "decided_late": 1,
    }


def test_the_report_starts_at_zero(api: Api) -> None:
    assert set(api.get("/reports/appeals").values()) == {0}
