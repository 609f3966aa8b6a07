import pytest

from tests.conftest import Api


@pytest.mark.parametrize("steps", ["", "review", "review approve"])
def test_an_open_claim_can_be_withdrawn(api: Api, steps: str) -> None:
    claim = api.claim()
    for step in steps.split():
        api.post(f"/claims/{claim}/{step}")
    withdrawn = api.post(f"/claims/{claim}/withdraw", reason=" Found it ")
    assert (withdrawn["status"], withdrawn["payout_cents"]) == ("withdrawn", None)
    assert api.get(f"/claims/{claim}") == withdrawn
    last = api.get(f"/claims/{claim}/history")[-1]
    assert last == {"status": "withdrawn", "changed_on": "2025-06-16", "note": "Found it"}


def test_a_paid_or_rejected_claim_cannot(upgraded: Api) -> None:
    for claim in (1, 3):
        assert upgraded.refusal(f"/claims/{claim}/withdraw", reason="No") == (409, "wrong_status")
    assert upgraded.get("/claims/1")["payout_cents"] == 35_000


def test_withdrawal_is_final(api: Api) -> None:
    claim = api.approved()
    api.post(f"/claims/{claim}/withdraw", reason="Found it")
    for step in ("review", "approve", "reject", "pay", "withdraw"):
        assert api.refusal(f"/claims/{claim}/{step}", reason="Again") == (409, "wrong_status")
    assert api.ledger() == []


def test_it_needs_a_claim_and_a_reason(api: Api) -> None:
    claim = api.claim()
    assert api.refusal("/claims/99/withdraw", reason="Found it") == (404, "claim_not_found")
    assert api.refusal(f"/claims/{claim}/withdraw", reason="  ")[0] == 422
    assert api.statuses(claim) == ["submitted"]


def test_lists_and_reports_know_the_new_status(api: Api) -> None:
    claim = api.claim()
    api.post(f"/claims/{claim}/withdraw", reason="Found it")
    api.post(f"/claims/{api.claim(amount_cents=7_000)}/reject", reason="Wear and tear")
    assert [item["id"] for item in api.get("/claims", status="withdrawn")["items"]] == [claim]
    report = api.get("/reports/monthly", month="2025-06")
    assert (report["filed"], report["claimed_cents"]) == (2, 7_000)
    assert report["by_status"] == {"withdrawn": 1, "rejected": 1}
