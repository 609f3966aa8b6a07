import pytest

from tests.conftest import Api


@pytest.mark.parametrize("loss", [1, 10_000])
def test_a_claim_worth_nothing_is_closed_without_a_payment(api: Api, loss: int) -> None:
    claim = api.approved(amount_cents=loss)
    assert api.get(f"/claims/{claim}")["status"] == "approved"
    paid = api.post(f"/claims/{claim}/pay")
    assert (paid["status"], paid["payout_cents"]) == ("paid", 0)
    assert api.statuses(claim) == ["submitted", "in_review", "approved", "paid"]
    assert api.get(f"/claims/{claim}/payments") == []
    assert api.ledger() == []


def test_it_cannot_be_closed_twice(api: Api) -> None:
    claim = api.approved(amount_cents=500)
    api.post(f"/claims/{claim}/pay")
    assert api.refusal(f"/claims/{claim}/pay") == (409, "wrong_status")


def test_it_still_needs_approval(api: Api) -> None:
    assert api.refusal(f"/claims/{api.claim(amount_cents=500)}/pay") == (409, "wrong_status")


def test_a_single_cent_is_still_paid(api: Api) -> None:
    api.post(f"/claims/{api.approved(amount_cents=10_001)}/pay")
    assert [payment.amount_cents for payment in api.ledger()] == [1]


def test_other_rejections_by_the_ledger_still_stop_the_claim(upgraded: Api) -> None:
    claim = upgraded.approved(policy_id=3)
    assert upgraded.refusal(f"/claims/{claim}/pay") == (502, "payment_rejected")
    assert upgraded.statuses(claim)[-1] == "approved"
