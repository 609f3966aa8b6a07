from datetime import date

import pytest

from tests.conftest import CLAIM, Api


@pytest.mark.parametrize("day", ["2025-02-01", "2025-05-30", "2025-05-31"])
def test_every_day_of_the_period_is_covered(api: Api, day: str) -> None:
    policy = api.policy(starts_on="2025-02-01", ends_on="2025-05-31")
    assert api.get(f"/claims/{api.claim(policy, incident_on=day)}")["incident_on"] == day


@pytest.mark.parametrize("day", ["2025-01-31", "2025-06-01"])
def test_the_days_on_either_side_are_not(api: Api, day: str) -> None:
    policy = api.policy(starts_on="2025-02-01", ends_on="2025-05-31")
    body = CLAIM | {"policy_id": policy, "incident_on": day}
    assert api.refusal("/claims", **body) == (422, "not_covered")


def test_a_one_day_policy_covers_its_day_and_keeps_its_dates(api: Api) -> None:
    policy = api.policy(starts_on="2025-03-02", ends_on="2025-03-02")
    api.claim(policy, incident_on="2025-03-02")
    assert api.get(f"/policies/{policy}")["ends_on"] == "2025-03-02"


def test_a_last_day_that_is_still_to_come_is_refused(api: Api) -> None:
    api.today = date(2025, 12, 30)
    body = CLAIM | {"policy_id": api.policy(), "incident_on": "2025-12-31"}
    assert api.refusal("/claims", **body) == (422, "incident_in_future")
