"""Reports for the finance team."""

from typing import Annotated

from fastapi import APIRouter, Query

from claims import reports
from claims.models import MonthlyReport
from claims.routes.context import Db

router = APIRouter(prefix="/reports")


@router.get("/monthly")
def monthly(month: Annotated[str, Query(pattern=r"^[0-9]{4}-[0-9]{2}$")], db: Db) -> MonthlyReport:
    return reports.monthly(db, month)
