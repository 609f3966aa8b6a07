"""Builds the application."""

import os
from collections.abc import Callable
from datetime import date
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from claims.db import migrate
from claims.errors import ServiceError
from claims.routes import claims, policies, reports


def create_app(database: Path, today: Callable[[], date] = date.today) -> FastAPI:
    migrate(database)
    app = FastAPI(title="Claims")
    app.state.database = database
    app.state.today = today
    app.include_router(policies.router)
    app.include_router(claims.router)
    app.include_router(reports.router)

    @app.exception_handler(ServiceError)
    def report(_: Request, error: ServiceError) -> JSONResponse:
        return JSONResponse({"error": error.code, "detail": str(error)}, error.status)

    return app


def serve() -> FastAPI:
    return create_app(Path(os.environ.get("CLAIMS_DB", "claims.db")))
