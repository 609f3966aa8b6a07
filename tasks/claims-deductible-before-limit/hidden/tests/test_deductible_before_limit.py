import pytest

from tests.conftest import Api


@pytest.mark.parametrize(
    ("loss", "payout"),
    [
        (800_000, 500_000),
        (510_001, 500_000),
        (510_000, 500_000),
        (505_000, 495_000),
        (500_000, 490_000),
        (10_001, 1),
        (10_000, 0),
        (2_500, 0),
    ],
)
def test_the_payout_is_the_loss_less_the_deductible_up_to_the_limit(
    api: Api, loss: int, payout: int
) -> None:
    claim = api.get(f"/claims/{api.approved(amount_cents=loss)}")
    assert (claim["amount_cents"], claim["payout_cents"]) == (loss, payout)


def test_a_deductible_above_the_limit_does_not_cancel_the_cover(api: Api) -> None:
    policy = api.policy(deductible_cents=90_000, limit_cents=50_000)
    api.post(f"/claims/{api.approved(policy, amount_cents=120_000)}/pay")
    assert [payment.amount_cents for payment in api.ledger()] == [30_000]
