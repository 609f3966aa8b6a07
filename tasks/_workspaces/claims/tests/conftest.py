"""The whole service on a database of its own, with a clock that tests can set."""

import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any

import pytest
from fastapi.testclient import TestClient

from claims.app import create_app
from payments import Ledger, Payment

POLICY = {
    "holder": "holder-17",
    "account": "ZZ0000000017",
    "starts_on": "2025-01-01",
    "ends_on": "2025-12-31",
    "deductible_cents": 10_000,
    "limit_cents": 500_000,
}
CLAIM = {"description": "Burst pipe", "incident_on": "2025-03-02", "amount_cents": 60_000}

# A database as release 1.4 left it. Every later release must be able to open it.
RELEASED = """
CREATE TABLE policies (
    id INTEGER PRIMARY KEY, holder TEXT NOT NULL, account TEXT NOT NULL, starts_on TEXT NOT NULL,
    ends_on TEXT NOT NULL, deductible_cents INTEGER NOT NULL, limit_cents INTEGER NOT NULL);
CREATE TABLE claims (
    id INTEGER PRIMARY KEY, policy_id INTEGER NOT NULL REFERENCES policies,
    description TEXT NOT NULL, incident_on TEXT NOT NULL, filed_on TEXT NOT NULL,
    amount_cents INTEGER NOT NULL, status TEXT NOT NULL, payout_cents INTEGER);
CREATE TABLE history (
    id INTEGER PRIMARY KEY, claim_id INTEGER NOT NULL REFERENCES claims, status TEXT NOT NULL,
    changed_on TEXT NOT NULL, note TEXT);
CREATE TABLE payments (
    reference TEXT PRIMARY KEY, account TEXT NOT NULL, amount_cents INTEGER NOT NULL,
    memo TEXT NOT NULL);
INSERT INTO policies VALUES
    (1, 'holder-3', 'ZZ0000000003', '2025-01-01', '2025-12-31', 10000, 500000),
    (2, 'holder-4', 'zz 00000-00004', '2025-01-01', '2025-12-31', 10000, 500000),
    (3, 'holder-5', 'to follow', '2025-01-01', '2025-12-31', 10000, 500000);
INSERT INTO claims VALUES
    (1, 1, 'Broken window', '2025-02-01', '2025-02-03', 45000, 'paid', 35000),
    (2, 1, 'Leaking roof', '2025-05-18', '2025-05-20', 80000, 'submitted', NULL),
    (3, 1, 'Cracked hob', '2025-05-30', '2025-06-02', 30000, 'rejected', NULL);
INSERT INTO history VALUES
    (1, 1, 'submitted', '2025-02-03', NULL), (2, 1, 'in_review', '2025-02-04', NULL),
    (3, 1, 'approved', '2025-02-05', NULL), (4, 1, 'paid', '2025-02-06', NULL),
    (5, 2, 'submitted', '2025-05-20', NULL), (6, 3, 'submitted', '2025-06-02', NULL),
    (7, 3, 'rejected', '2025-06-04', 'Wear and tear');
INSERT INTO payments VALUES ('claim-1', 'ZZ0000000003', 35000, 'Claim 1: Broken window');
PRAGMA user_version = 1;
"""


class Api:
    """A client with short cuts for the steps that most tests need."""

    def __init__(self, database: Path) -> None:
        self.database = database
        self.today = date(2025, 6, 16)
        self.restart()

    def restart(self) -> None:
        app = create_app(self.database, lambda: self.today)
        self.http = TestClient(app, raise_server_exceptions=False)

    def get(self, path: str, **params: Any) -> Any:
        response = self.http.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path: str, **body: Any) -> Any:
        response = self.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def refusal(self, path: str, **body: Any) -> tuple[int, str | None]:
        """Posts, and returns the status and our error code, if there is one."""
        response = self.http.post(path, json=body)
        return response.status_code, response.json().get("error")

    def policy(self, **changes: Any) -> int:
        return int(self.post("/policies", **POLICY | changes)["id"])

    def claim(self, policy_id: int | None = None, **changes: Any) -> int:
        body = CLAIM | {"policy_id": policy_id or self.policy()} | changes
        return int(self.post("/claims", **body)["id"])

    def approved(self, policy_id: int | None = None, **changes: Any) -> int:
        claim_id = self.claim(policy_id, **changes)
        self.post(f"/claims/{claim_id}/review")
        self.post(f"/claims/{claim_id}/approve")
        return claim_id

    def statuses(self, claim_id: int) -> list[str]:
        return [entry["status"] for entry in self.get(f"/claims/{claim_id}/history")]

    def ledger(self) -> list[Payment]:
        with closing(sqlite3.connect(self.database)) as db:
            return Ledger(db).all()


@pytest.fixture
def api(tmp_path: Path) -> Api:
    return Api(tmp_path / "claims.db")


@pytest.fixture
def upgraded(tmp_path: Path) -> Api:
    with closing(sqlite3.connect(tmp_path / "released.db")) as db:
        db.executescript(RELEASED)
    return Api(tmp_path / "released.db")
