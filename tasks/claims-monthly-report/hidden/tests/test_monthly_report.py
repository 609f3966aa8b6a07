from datetime import date

import pytest

from tests.conftest import Api


def test_each_claim_counts_in_the_month_of_its_filing(api: Api) -> None:
    policy = api.policy(starts_on="2023-01-01")
    days = [
        "2024-01-31",
        "2024-02-01",
        "2024-02-29",
        "2024-03-01",
        "2024-12-01",
        "2024-12-31",
        "2025-01-01",
    ]
    for day in days:
        api.today = date.fromisoformat(day)
        api.claim(policy, incident_on="2023-05-05")
    expected = {
        "2023-12": 0,
        "2024-01": 1,
        "2024-02": 2,
        "2024-03": 1,
        "2024-11": 0,
        "2024-12": 2,
        "2025-01": 1,
    }
    assert {
        month: api.get("/reports/monthly", month=month)["filed"] for month in expected
    } == expected


def test_december_has_the_usual_figures(api: Api) -> None:
    api.today = date(2025, 12, 31)
    api.post(f"/claims/{api.approved()}/pay")
    api.approved(amount_cents=20_000)
    assert api.get("/reports/monthly", month="2025-12") == {
        "month": "2025-12",
        "filed": 2,
        "claimed_cents": 80_000,
        "paid_cents": 50_000,
        "by_status": {"approved": 1, "paid": 1},
    }


@pytest.mark.parametrize("month", ["2025-13", "2025-00", "0000-01", "2025-6", "June"])
def test_a_month_that_does_not_exist_is_refused(api: Api, month: str) -> None:
    assert api.http.get("/reports/monthly", params={"month": month}).status_code == 422
