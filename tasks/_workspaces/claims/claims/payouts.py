"""Turns an approved claim into an order on the payments ledger."""

from sqlite3 import Connection

from claims.errors import UpstreamFailure
from claims.models import Claim, Policy
from payments import Ledger, Payment, PaymentRejected


def send(db: Connection, claim: Claim, policy: Policy) -> None:
    assert claim.payout_cents is not None, "approval fixes the payout"
    payment = Payment(
        reference=_reference(claim),
        account=policy.account,
        amount_cents=claim.payout_cents,
        memo=f"Claim {claim.id}: {claim.description}",
    )
    try:
        Ledger(db).pay(payment)
    except PaymentRejected as error:
        raise UpstreamFailure("payment_rejected", str(error)) from error


def sent(db: Connection, claim: Claim) -> list[Payment]:
    payment = Ledger(db).get(_reference(claim))
    return [] if payment is None else [payment]


def _reference(claim: Claim) -> str:
    return f"claim-{claim.id}"
