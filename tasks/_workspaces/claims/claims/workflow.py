"""Filing a claim, and moving it from one status to the next."""

from datetime import date
from sqlite3 import Connection

from claims import payouts, settlement, store
from claims.db import transaction
from claims.errors import Conflict, Invalid
from claims.models import Claim, NewClaim, Status

NEXT: dict[Status, set[Status]] = {
    Status.SUBMITTED: {Status.IN_REVIEW, Status.REJECTED},
    Status.IN_REVIEW: {Status.APPROVED, Status.REJECTED},
    Status.APPROVED: {Status.PAID},
    Status.REJECTED: set(),
    Status.PAID: set(),
}


def file(db: Connection, new: NewClaim, today: date) -> Claim:
    with transaction(db):
        policy = store.get_policy(db, new.policy_id)
        if new.incident_on > today:
            raise Invalid("incident_in_future", f"{new.incident_on} has not happened yet")
        if not settlement.covers(policy, new.incident_on):
            raise Invalid("not_covered", f"policy {policy.id} does not cover {new.incident_on}")
        return store.add_claim(db, new, today)


def start_review(db: Connection, claim_id: int, today: date) -> Claim:
    with transaction(db):
        _ready_for(db, claim_id, Status.IN_REVIEW)
        return store.set_status(db, claim_id, Status.IN_REVIEW, today)


def approve(db: Connection, claim_id: int, today: date) -> Claim:
    with transaction(db):
        claim = _ready_for(db, claim_id, Status.APPROVED)
        policy = store.get_policy(db, claim.policy_id)
        store.set_payout(db, claim_id, settlement.payout_cents(policy, claim.amount_cents))
        return store.set_status(db, claim_id, Status.APPROVED, today)


def reject(db: Connection, claim_id: int, reason: str, today: date) -> Claim:
    with transaction(db):
        _ready_for(db, claim_id, Status.REJECTED)
        return store.set_status(db, claim_id, Status.REJECTED, today, reason)


def pay(db: Connection, claim_id: int, today: date) -> Claim:
    with transaction(db):
        claim = _ready_for(db, claim_id, Status.PAID)
        payouts.send(db, claim, store.get_policy(db, claim.policy_id))
        return store.set_status(db, claim_id, Status.PAID, today)


def _ready_for(db: Connection, claim_id: int, status: Status) -> Claim:
    claim = store.get_claim(db, claim_id)
    if status not in NEXT[claim.status]:
        raise Conflict("wrong_status", f"claim {claim_id} is {claim.status}, so cannot be {status}")
    return claim
