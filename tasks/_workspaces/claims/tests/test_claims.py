from datetime import date

from payments import Payment
from tests.conftest import CLAIM, POLICY, Api


def test_a_policy_cannot_end_before_it_starts(api: Api) -> None:
    assert api.refusal("/policies", **POLICY | {"ends_on": "2024-06-01"}) == (422, "bad_period")


def test_a_claim_goes_from_filing_to_payment(api: Api) -> None:
    claim = api.approved()
    assert api.post(f"/claims/{claim}/pay")["payout_cents"] == 50_000
    assert api.statuses(claim) == ["submitted", "in_review", "approved", "paid"]
    assert api.ledger() == [Payment("claim-1", "ZZ0000000017", 50_000, "Claim 1: Burst pipe")]


def test_a_claim_is_paid_only_once(api: Api) -> None:
    claim = api.approved()
    api.post(f"/claims/{claim}/pay")
    assert api.refusal(f"/claims/{claim}/pay") == (409, "wrong_status")


def test_a_rejection_keeps_its_reason(api: Api) -> None:
    claim = api.claim()
    api.post(f"/claims/{claim}/reject", reason="Wear and tear")
    assert api.get(f"/claims/{claim}/history")[-1]["note"] == "Wear and tear"


def test_an_incident_before_the_policy_is_refused(api: Api) -> None:
    policy = api.policy(starts_on="2025-04-01")
    assert api.refusal("/claims", **CLAIM, policy_id=policy) == (422, "not_covered")


def test_claims_are_listed_newest_first_and_can_be_searched(api: Api) -> None:
    pipe = api.claim()
    api.today = date(2025, 6, 17)
    roof = api.claim(description="Leaking roof")
    assert [claim["id"] for claim in api.get("/claims")["items"]] == [roof, pipe]
    assert [claim["id"] for claim in api.get("/claims", q="PIPE")["items"]] == [pipe]


def test_the_monthly_report_counts_only_paid_claims_as_paid(api: Api) -> None:
    api.post(f"/claims/{api.approved()}/pay")
    api.approved()
    report = api.get("/reports/monthly", month="2025-06")
    assert (report["filed"], report["claimed_cents"], report["paid_cents"]) == (2, 120_000, 50_000)


def test_a_database_from_the_last_release_still_opens(upgraded: Api) -> None:
    assert upgraded.get("/claims/1")["status"] == "paid"
    assert upgraded.statuses(upgraded.approved(1))[-1] == "approved"
