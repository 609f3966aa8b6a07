"""What the API takes and returns."""

from datetime import date
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

MAX_CENTS = 10**12

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Cents = Annotated[int, Field(ge=0, le=MAX_CENTS)]
PositiveCents = Annotated[int, Field(gt=0, le=MAX_CENTS)]


class Status(StrEnum):
    SUBMITTED = "submitted"
    IN_REVIEW = "in_review"
    APPROVED = "approved"
    REJECTED = "rejected"
    PAID = "paid"


class NewPolicy(BaseModel):
    holder: Text
    account: Text
    starts_on: date
    ends_on: date
    deductible_cents: Cents
    limit_cents: PositiveCents


class Policy(NewPolicy):
    id: int


class NewClaim(BaseModel):
    policy_id: int
    description: Text
    incident_on: date
    amount_cents: PositiveCents


class Claim(NewClaim):
    id: int
    filed_on: date
    status: Status
    # Fixed when the claim is approved.
    payout_cents: int | None


class ClaimPage(BaseModel):
    items: list[Claim]
    total: int
    page: int
    per_page: int


class Rejection(BaseModel):
    reason: Text


class HistoryEntry(BaseModel):
    status: Status
    changed_on: date
    note: str | None


class MonthlyReport(BaseModel):
    month: str
    filed: int
    claimed_cents: int
    paid_cents: int
    by_status: dict[Status, int]
