import pytest

from tests.conftest import Api


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        pytest.param("Burst pipe (50% of #2)", "Burst pipe (50% of #2)", id="plain"),
        pytest.param("Café façade, Über", "Cafe facade, Uber", id="accents"),
        pytest.param("Cafe\u0301 window", "Cafe window", id="combining-accent"),
        pytest.param("Roof\r\n\tand  wall\u00a0too", "Roof and wall too", id="white-space"),
        pytest.param("水漏れ 5€", "??? 5?", id="other-scripts"),
        pytest.param("Bell\x07 and\x7f", "Bell? and?", id="control"),
        pytest.param("x" * 51, "x" * 51, id="just-fits"),
        pytest.param("x" * 52, "x" * 48 + "...", id="one-over"),
        pytest.param("e\u0301" * 51, "e" * 51, id="fits-once-cleaned"),
        pytest.param("é" * 400, "e" * 48 + "...", id="long-with-accents"),
    ],
)
def test_the_memo_is_one_that_the_bank_takes(api: Api, description: str, expected: str) -> None:
    claim = api.approved(description=description)
    assert api.post(f"/claims/{claim}/pay")["description"] == description
    assert [payment.memo for payment in api.ledger()] == [f"Claim 1: {expected}"]


def test_a_longer_claim_number_leaves_less_room(api: Api) -> None:
    policy = api.policy()
    for _ in range(9):
        api.claim(policy)
    api.post(f"/claims/{api.approved(policy, description='x' * 51)}/pay")
    assert api.ledger()[0].memo == "Claim 10: " + "x" * 47 + "..."
