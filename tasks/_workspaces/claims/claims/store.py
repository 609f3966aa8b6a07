"""Reads and writes policies and claims. Callers own the transaction."""

from dataclasses import dataclass
from datetime import date
from sqlite3 import Connection

from claims.errors import NotFound
from claims.models import Claim, HistoryEntry, NewClaim, NewPolicy, Policy, Status


@dataclass(frozen=True)
class ClaimFilter:
    status: Status | None = None
    policy_id: int | None = None
    text: str | None = None


def add_policy(db: Connection, new: NewPolicy) -> Policy:
    [row] = db.execute(
        """INSERT INTO policies (holder, account, starts_on, ends_on, deductible_cents, limit_cents)
        VALUES (:holder, :account, :starts_on, :ends_on, :deductible_cents, :limit_cents)
        RETURNING id""",
        new.model_dump(mode="json"),
    )
    return get_policy(db, row["id"])


def get_policy(db: Connection, policy_id: int) -> Policy:
    row = db.execute("SELECT * FROM policies WHERE id = ?", (policy_id,)).fetchone()
    if row is None:
        raise NotFound("policy_not_found", f"there is no policy {policy_id}")
    return Policy(**row)


def add_claim(db: Connection, new: NewClaim, today: date) -> Claim:
    [row] = db.execute(
        """INSERT INTO claims (policy_id, description, incident_on, filed_on, amount_cents, status)
        VALUES (:policy_id, :description, :incident_on, :filed_on, :amount_cents, 'submitted')
        RETURNING id""",
        new.model_dump(mode="json") | {"filed_on": today.isoformat()},
    )
    return set_status(db, row["id"], Status.SUBMITTED, today)


def get_claim(db: Connection, claim_id: int) -> Claim:
    row = db.execute("SELECT * FROM claims WHERE id = ?", (claim_id,)).fetchone()
    if row is None:
        raise NotFound("claim_not_found", f"there is no claim {claim_id}")
    return Claim(**row)


def find_claims(db: Connection, wanted: ClaimFilter, limit: int, offset: int) -> list[Claim]:
    where, values = _where(wanted)
    rows = db.execute(
        f"SELECT * FROM claims WHERE {where} ORDER BY filed_on DESC LIMIT ? OFFSET ?",
        (*values, limit, offset),
    )
    return [Claim(**row) for row in rows]


def count_claims(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM claims").fetchone()[0])


def set_status(
    db: Connection, claim_id: int, status: Status, today: date, note: str | None = None
) -> Claim:
    db.execute("UPDATE claims SET status = ? WHERE id = ?", (status, claim_id))
    db.execute(
        "INSERT INTO history (claim_id, status, changed_on, note) VALUES (?, ?, ?, ?)",
        (claim_id, status, today.isoformat(), note),
    )
    return get_claim(db, claim_id)


def set_payout(db: Connection, claim_id: int, cents: int) -> None:
    db.execute("UPDATE claims SET payout_cents = ? WHERE id = ?", (cents, claim_id))


def history(db: Connection, claim: Claim) -> list[HistoryEntry]:
    rows = db.execute("SELECT * FROM history WHERE claim_id = ? ORDER BY id", (claim.id,))
    return [HistoryEntry(**row) for row in rows]


def _where(wanted: ClaimFilter) -> tuple[str, list[object]]:
    clauses = ["TRUE"]
    values: list[object] = []
    if wanted.status is not None:
        clauses.append("status = ?")
        values.append(wanted.status)
    if wanted.policy_id is not None:
        clauses.append("policy_id = ?")
        values.append(wanted.policy_id)
    if wanted.text:
        clauses.append("description LIKE ?")
        values.append(f"%{wanted.text}%")
    return " AND ".join(clauses), values
