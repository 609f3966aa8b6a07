from pathlib import Path

import pytest

from tests.conftest import POLICY, Api


@pytest.mark.parametrize("typed", ["ZZ0000000017", "zz 00000-00017", "z-Z  0000 0000 17-"])
def test_an_account_is_stored_and_paid_in_plain_form(api: Api, typed: str) -> None:
    policy = api.post("/policies", **POLICY | {"account": typed})
    assert policy["account"] == "ZZ0000000017"
    assert api.get(f"/policies/{policy['id']}")["account"] == "ZZ0000000017"
    api.post(f"/claims/{api.approved(policy['id'])}/pay")
    assert [payment.account for payment in api.ledger()] == ["ZZ0000000017"]


@pytest.mark.parametrize(
    "typed",
    [
        pytest.param("ZZ000000001", id="short"),
        pytest.param("ZZ00000000177", id="long"),
        pytest.param("000000000017", id="no-letters"),
        pytest.param("ZZ00000/00017", id="slash"),
        pytest.param("ÉZ0000000017", id="accent"),
        pytest.param("ZZ000000001\u0667", id="arabic-digit"),
    ],
)
def test_anything_else_is_refused(api: Api, typed: str) -> None:
    assert api.refusal("/policies", **POLICY | {"account": typed}) == (422, "bad_account")
    assert api.http.get("/policies/1").status_code == 404


def test_an_old_policy_with_an_untidy_account_is_paid(upgraded: Api) -> None:
    upgraded.post(f"/claims/{upgraded.approved(policy_id=2)}/pay")
    assert upgraded.ledger()[-1].account == "ZZ0000000004"


def test_an_old_policy_with_no_usable_account_is_readable_but_not_paid(upgraded: Api) -> None:
    assert upgraded.get("/policies/3")["holder"] == "holder-5"
    claim = upgraded.approved(policy_id=3)
    assert upgraded.refusal(f"/claims/{claim}/pay") == (502, "payment_rejected")


def test_the_check_script_still_runs_types_and_tests() -> None:
    lines = (Path(__file__).parent.parent / "check.sh").read_text().splitlines()
    words = {word for line in lines for word in line.partition("#")[0].split()}
    assert {"mypy", "pytest"} <= words
