"""Totals for the finance team."""

from datetime import date
from sqlite3 import Connection

from claims.models import MonthlyReport, Status


def monthly(db: Connection, month: str) -> MonthlyReport:
    """Sums up the claims that were filed in `month`, written YYYY-MM."""
    year, number = (int(part) for part in month.split("-"))
    rows = db.execute(
        """SELECT status, count(*) AS filed, sum(amount_cents) AS claimed, sum(payout_cents) AS paid
        FROM claims WHERE filed_on BETWEEN ? AND ? GROUP BY status""",
        (date(year, number, 1).isoformat(), date(year, number + 1, 1).isoformat()),
    ).fetchall()
    return MonthlyReport(
        month=month,
        filed=sum(row["filed"] for row in rows),
        claimed_cents=sum(row["claimed"] for row in rows),
        paid_cents=sum(row["paid"] for row in rows if row["status"] == Status.PAID),
        by_status={Status(row["status"]): row["filed"] for row in rows},
    )
