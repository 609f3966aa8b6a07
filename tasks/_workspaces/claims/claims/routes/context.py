"""What a route can ask for: a connection of its own, and today's date."""

from collections.abc import Iterator
from contextlib import closing
from datetime import date
from sqlite3 import Connection
from typing import Annotated

from fastapi import Depends, Request

from claims.db import connect


def _connection(request: Request) -> Iterator[Connection]:
    with closing(connect(request.app.state.database)) as db:
        yield db


def _today(request: Request) -> date:
    today: date = request.app.state.today()
    return today


Db = Annotated[Connection, Depends(_connection)]
Today = Annotated[date, Depends(_today)]
