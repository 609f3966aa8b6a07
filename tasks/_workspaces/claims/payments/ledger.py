"""Checks payment orders against the bank's rules and records them."""

import re
import sqlite3
from dataclasses import astuple, dataclass

MAX_PAYMENT_CENTS = 1_000_000
MAX_MEMO_LENGTH = 60

_ACCOUNT = re.compile(r"[A-Z]{2}[0-9]{10}")
_SELECT = "SELECT reference, account, amount_cents, memo FROM payments"


class PaymentRejected(Exception):
    """The order breaks one of the bank's rules. Nothing was recorded."""


@dataclass(frozen=True)
class Payment:
    reference: str
    account: str
    amount_cents: int
    memo: str


def install(db: sqlite3.Connection) -> None:
    db.execute(
        """CREATE TABLE IF NOT EXISTS payments (
            reference TEXT PRIMARY KEY,
            account TEXT NOT NULL,
            amount_cents INTEGER NOT NULL,
            memo TEXT NOT NULL
        )"""
    )


class Ledger:
    """Works inside the caller's transaction, and never commits."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def pay(self, payment: Payment) -> None:
        """Records an order. Repeating one is safe: a reference is paid only once."""
        _check(payment)
        earlier = self.get(payment.reference)
        if earlier is None:
            self._db.execute("INSERT INTO payments VALUES (?, ?, ?, ?)", astuple(payment))
        elif earlier != payment:
            raise PaymentRejected(f"reference {payment.reference} belongs to another payment")

    def get(self, reference: str) -> Payment | None:
        row = self._db.execute(f"{_SELECT} WHERE reference = ?", (reference,)).fetchone()
        return None if row is None else Payment(*row)

    def all(self) -> list[Payment]:
        """Every payment, oldest first."""
        return [Payment(*row) for row in self._db.execute(f"{_SELECT} ORDER BY rowid")]


def _check(payment: Payment) -> None:
    if payment.amount_cents <= 0:
        raise PaymentRejected("amount must be positive")
    if payment.amount_cents > MAX_PAYMENT_CENTS:
        raise PaymentRejected(f"amount is over the limit of {MAX_PAYMENT_CENTS} cents")
    if not _ACCOUNT.fullmatch(payment.account):
        raise PaymentRejected("account must be two capital letters and ten digits")
    if len(payment.memo) > MAX_MEMO_LENGTH:
        raise PaymentRejected(f"memo is longer than {MAX_MEMO_LENGTH} characters")
    if not (payment.memo.isascii() and payment.memo.isprintable()):
        raise PaymentRejected("memo must be printable ASCII")
