"""What a policy covers, and how much a claim is worth."""

from datetime import date

from claims.models import Policy


def covers(policy: Policy, incident_on: date) -> bool:
    return policy.starts_on <= incident_on < policy.ends_on


def payout_cents(policy: Policy, loss_cents: int) -> int:
    return max(min(loss_cents, policy.limit_cents) - policy.deductible_cents, 0)
