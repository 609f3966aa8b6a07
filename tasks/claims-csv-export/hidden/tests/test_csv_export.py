import csv
import io
from typing import Any

import pytest

from tests.conftest import Api

HEADER = ["id", "holder", "description", "filed_on", "status", "amount", "payout"]


def exported(api: Api, **params: Any) -> list[list[str]]:
    response = api.http.get("/claims/export.csv", params=params)
    assert response.status_code == 200, response.text
    assert response.headers["content-type"].startswith("text/csv")
    header, *rows = csv.reader(io.StringIO(response.content.decode(), newline=""))
    assert header == HEADER
    return rows


def test_no_claims_give_only_the_header(api: Api) -> None:
    assert exported(api) == []


def test_a_row_has_its_holder_and_amounts(upgraded: Api) -> None:
    upgraded.claim(2, amount_cents=123_456)
    upgraded.approved(2, amount_cents=5)
    rows = exported(upgraded)
    assert rows[0] == ["1", "holder-3", "Broken window", "2025-02-03", "paid", "450.00", "350.00"]
    assert rows[3:] == [
        ["4", "holder-4", "Burst pipe", "2025-06-16", "submitted", "1234.56", ""],
        ["5", "holder-4", "Burst pipe", "2025-06-16", "approved", "0.05", "0.00"],
    ]


def test_awkward_text_survives(api: Api) -> None:
    text = 'Café "wall", roof\nand a = sign'
    api.claim(description=text)
    assert [row[2] for row in exported(api)] == [text]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1"])
def test_formulas_are_defused(api: Api, text: str) -> None:
    claim = api.claim(api.policy(holder=text), description=text)
    assert exported(api)[0][1:3] == [f"'{text}", f"'{text}"]
    assert api.get(f"/claims/{claim}")["description"] == text


def test_filters_apply(upgraded: Api) -> None:
    upgraded.claim(2, description="Leaking tap")
    assert [row[0] for row in exported(upgraded, q="leaking")] == ["2", "4"]
    assert [row[0] for row in exported(upgraded, status="submitted", policy_id=1)] == ["2"]
    assert upgraded.http.get("/claims/export.csv", params={"status": "lost"}).status_code == 422


def test_there_is_no_page_limit(api: Api) -> None:
    policy = api.policy()
    ids = [str(api.claim(policy)) for _ in range(101)]
    assert [row[0] for row in exported(api)] == ids
