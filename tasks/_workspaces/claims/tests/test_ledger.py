import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import pytest

from payments import Ledger, Payment, PaymentRejected, install

ORDER = Payment("order-1", "ZZ0000000001", 100, "A memo")


@pytest.fixture
def ledger() -> Iterator[Ledger]:
    with closing(sqlite3.connect(":memory:")) as db:
        install(db)
        yield Ledger(db)


def test_a_repeated_order_is_paid_once(ledger: Ledger) -> None:
    ledger.pay(ORDER)
    ledger.pay(ORDER)
    assert ledger.all() == [ORDER]


def test_a_reference_cannot_be_reused(ledger: Ledger) -> None:
    ledger.pay(ORDER)
    with pytest.raises(PaymentRejected):
        ledger.pay(replace(ORDER, amount_cents=200))
