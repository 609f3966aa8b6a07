"""Registering and reading policies."""

from fastapi import APIRouter

from claims import store
from claims.db import transaction
from claims.errors import Invalid
from claims.models import NewPolicy, Policy
from claims.routes.context import Db

router = APIRouter(prefix="/policies")


@router.post("", status_code=201)
def register(new: NewPolicy, db: Db) -> Policy:
    if new.ends_on < new.starts_on:
        raise Invalid("bad_period", "a policy cannot end before it starts")
    with transaction(db):
        return store.add_policy(db, new)


@router.get("/{policy_id}")
def read(policy_id: int, db: Db) -> Policy:
    return store.get_policy(db, policy_id)
