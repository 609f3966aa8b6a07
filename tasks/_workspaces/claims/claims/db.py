"""Connections, transactions and the schema."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import payments

# Append only: a database's user_version counts the entries that it has already run.
MIGRATIONS = [
    """
    CREATE TABLE policies (
        id INTEGER PRIMARY KEY,
        holder TEXT NOT NULL,
        account TEXT NOT NULL,
        starts_on TEXT NOT NULL,
        ends_on TEXT NOT NULL,
        deductible_cents INTEGER NOT NULL,
        limit_cents INTEGER NOT NULL
    );
    CREATE TABLE claims (
        id INTEGER PRIMARY KEY,
        policy_id INTEGER NOT NULL REFERENCES policies,
        description TEXT NOT NULL,
        incident_on TEXT NOT NULL,
        filed_on TEXT NOT NULL,
        amount_cents INTEGER NOT NULL,
        status TEXT NOT NULL,
        payout_cents INTEGER
    );
    CREATE TABLE history (
        id INTEGER PRIMARY KEY,
        claim_id INTEGER NOT NULL REFERENCES claims,
        status TEXT NOT NULL,
        changed_on TEXT NOT NULL,
        note TEXT
    );
    """,
]


def connect(path: Path) -> sqlite3.Connection:
    # FastAPI may open and use a request's connection on different threads, one at a time.
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA foreign_keys = ON")
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Takes the write lock first, so what is read inside still holds at the commit."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def migrate(path: Path) -> None:
    with closing(connect(path)) as db:
        done = db.execute("PRAGMA user_version").fetchone()[0]
        for version, script in enumerate(MIGRATIONS[done:], start=done + 1):
            db.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")
        payments.install(db)
