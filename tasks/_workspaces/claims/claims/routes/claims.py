"""Filing, finding and deciding claims."""

from typing import Annotated

from fastapi import APIRouter, Query

from claims import payouts, store, workflow
from claims.models import Claim, ClaimPage, HistoryEntry, NewClaim, Rejection, Status
from claims.routes.context import Db, Today
from payments import Payment

router = APIRouter(prefix="/claims")


@router.post("", status_code=201)
def file(new: NewClaim, db: Db, today: Today) -> Claim:
    return workflow.file(db, new, today)


@router.get("")
def find(
    db: Db,
    status: Status | None = None,
    policy_id: int | None = None,
    q: str | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
    per_page: Annotated[int, Query(ge=1, le=100)] = 20,
) -> ClaimPage:
    wanted = store.ClaimFilter(status, policy_id, q)
    items = store.find_claims(db, wanted, limit=per_page, offset=(page - 1) * per_page)
    return ClaimPage(items=items, total=store.count_claims(db), page=page, per_page=per_page)


@router.get("/{claim_id}")
def read(claim_id: int, db: Db) -> Claim:
    return store.get_claim(db, claim_id)


@router.get("/{claim_id}/history")
def history(claim_id: int, db: Db) -> list[HistoryEntry]:
    return store.history(db, store.get_claim(db, claim_id))


@router.get("/{claim_id}/payments")
def payments(claim_id: int, db: Db) -> list[Payment]:
    return payouts.sent(db, store.get_claim(db, claim_id))


@router.post("/{claim_id}/review")
def review(claim_id: int, db: Db, today: Today) -> Claim:
    return workflow.start_review(db, claim_id, today)


@router.post("/{claim_id}/approve")
def approve(claim_id: int, db: Db, today: Today) -> Claim:
    return workflow.approve(db, claim_id, today)


@router.post("/{claim_id}/reject")
def reject(claim_id: int, rejection: Rejection, db: Db, today: Today) -> Claim:
    return workflow.reject(db, claim_id, rejection.reason, today)


@router.post("/{claim_id}/pay")
def pay(claim_id: int, db: Db, today: Today) -> Claim:
    return workflow.pay(db, claim_id, today)
