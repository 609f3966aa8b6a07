"""The ledger of outgoing payments. Owned by the payments team; see README.md."""

from payments.ledger import (
    MAX_MEMO_LENGTH,
    MAX_PAYMENT_CENTS,
    Ledger,
    Payment,
    PaymentRejected,
    install,
)

__all__ = [
    "MAX_MEMO_LENGTH",
    "MAX_PAYMENT_CENTS",
    "Ledger",
    "Payment",
    "PaymentRejected",
    "install",
]
