import sqlite3
from contextlib import closing

import pytest

from payments import Ledger, Payment, PaymentRejected
from tests.conftest import Api


def approved(api: Api, payout: int) -> int:
    return api.approved(api.policy(deductible_cents=0, limit_cents=10**9), amount_cents=payout)


def amounts(api: Api, claim: int) -> list[int]:
    return [payment["amount_cents"] for payment in api.get(f"/claims/{claim}/payments")]


@pytest.mark.parametrize(
    ("payout", "count"), [(1_000_001, 2), (2_000_000, 2), (2_500_000, 3), (11_000_007, 12)]
)
def test_a_large_payout_arrives_whole_in_the_fewest_payments(
    api: Api, payout: int, count: int
) -> None:
    claim = approved(api, payout)
    assert api.post(f"/claims/{claim}/pay")["status"] == "paid"
    sent = [payment.amount_cents for payment in api.ledger()]
    assert (sum(sent), len(sent)) == (payout, count)
    assert max(sent) <= 1_000_000
    assert {payment.account for payment in api.ledger()} == {"ZZ0000000017"}
    assert amounts(api, claim) == sorted(sent, reverse=True)
    assert api.statuses(claim).count("paid") == 1


def test_a_payout_at_the_limit_keeps_its_reference(api: Api) -> None:
    api.post(f"/claims/{approved(api, 1_000_000)}/pay")
    assert [payment.reference for payment in api.ledger()] == ["claim-1"]


def test_claims_with_similar_numbers_keep_their_payments_apart(api: Api) -> None:
    claims = [approved(api, 1_200_000) for _ in range(12)]
    for claim in (claims[0], claims[9], claims[11]):
        api.post(f"/claims/{claim}/pay")
    assert [sum(amounts(api, claim)) for claim in (1, 2, 10, 12)] == [
        1_200_000,
        0,
        1_200_000,
        1_200_000,
    ]


def test_a_claim_paid_earlier_still_lists_its_payment(upgraded: Api) -> None:
    assert amounts(upgraded, 1) == [35_000]


def test_a_rejected_part_undoes_the_others(api: Api, monkeypatch: pytest.MonkeyPatch) -> None:
    pay = Ledger.pay

    def reject_the_second(ledger: Ledger, payment: Payment) -> None:
        if ledger.all():
            raise PaymentRejected("the bank is closed")
        pay(ledger, payment)

    claim = approved(api, 2_500_000)
    monkeypatch.setattr(Ledger, "pay", reject_the_second)
    assert api.refusal(f"/claims/{claim}/pay") == (502, "payment_rejected")
    assert (api.ledger(), api.statuses(claim)[-1]) == ([], "approved")


def test_the_ledger_keeps_its_limit(api: Api) -> None:
    with closing(sqlite3.connect(api.database)) as db, pytest.raises(PaymentRejected):
        Ledger(db).pay(Payment("order-1", "ZZ0000000001", 1_000_001, "A memo"))
