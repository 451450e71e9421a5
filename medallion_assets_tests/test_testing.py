from datetime import date
from decimal import Decimal

import pytest

from medallion_assets.errors import UsageError
from medallion_assets.testing import assert_transform, run_transform

ORDERS = [
    {"id": 1, "at": "2026-03-01 23:30", "amount": 10.1},
    {"id": 2, "at": "2026-03-02T03:00:00Z", "amount": "0.20"},
    {"id": 3, "at": "2026-03-01 12:00", "amount": 99, "_is_deleted": True},
]


@pytest.fixture
def root(project):
    project.settings("parameters: {rate: 2}")
    project.feed(
        "orders",
        """
        load: merge
        key: id
        columns: {id: int, at: timestamp, amount: "decimal(9,2)"}
        derive: {day: "to_date(from_utc_timestamp(at, :timezone))"}
        """,
    )
    project.gold(
        "daily",
        "",
        "select day, sum(amount) * :rate as total, count(*) / 3 as third, :processing_date as seen "
        "from silver.orders group by day",
    )
    project.gold("big", "inputs: [gold.daily]")
    project.write("shop/gold/big.py", "def transform(inputs):\n    return inputs['gold.daily'].where('total > 5')")
    return project.root


def test_given_rows_are_typed_derived_and_live_as_in_the_lake(root):
    rows = run_transform(root, "daily", {"orders": ORDERS}, parameters={"rate": 3}, processing_date=date(2026, 4, 1))
    assert rows == [{"day": date(2026, 3, 1), "total": Decimal("30.90"), "third": 2 / 3, "seen": date(2026, 4, 1)}]
    assert not (root / "lake").exists()


def test_a_python_transform_over_a_gold_input(root):
    given = {"gold.daily": [{"total": 5}, {"total": 6, "third": 0.6666666666667}]}
    assert_transform(root, "gold.big", given, expected=[{"total": "6.00", "third": 2 / 3}])


def test_a_cent_or_a_doubled_row_fails_with_the_rows_that_differ(root):
    with pytest.raises(AssertionError) as caught:
        assert_transform(root, "big", {"daily": [{"total": 6}, {"total": 6}]}, [{"total": 6}, {"total": 6.01}])
    assert str(caught.value).splitlines()[1:] == ["  missing:    total=6.01", "  unexpected: total=6.00"]


def test_expecting_no_rows_is_a_real_assertion(root):
    assert_transform(root, "daily", given={}, expected=[])
    with pytest.raises(AssertionError):
        assert_transform(root, "daily", given={"orders": ORDERS}, expected=[])


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({"orders": [{"amuont": 1}]}, {}, "Did you mean `amount`"),
        ({"orders": [{"amount": "ten"}]}, {}, "'ten' is not a value for `amount`"),
        ({"orders": [{"amount": "1.005"}]}, {}, "does not fit"),
        ({"big": []}, {}, "does not read gold.big"),
        ({}, {"parameters": {"rat": 1}}, "Did you mean `rate`"),
    ],
)
def test_a_mistake_in_the_test_is_named(root, given, options, message):
    with pytest.raises(UsageError, match=message):
        run_transform(root, "daily", given, **options)
