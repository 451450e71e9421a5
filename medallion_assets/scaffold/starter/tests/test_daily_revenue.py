from pathlib import Path

from medallion_assets.testing import assert_transform

PROJECT = Path(__file__).parent.parent


def test_a_guest_order_counts_under_unknown():
    assert_transform(
        PROJECT,
        "gold.daily_revenue",
        given={
            "silver.customers": [{"customer_id": 1, "region": "North"}],
            "silver.orders": [
                {"customer_id": 1, "ordered_at": "2026-01-05 09:00", "amount": "10.00"},
                {"customer_id": 1, "ordered_at": "2026-01-05 17:00", "amount": "2.50"},
                {"customer_id": None, "ordered_at": "2026-01-05 12:00", "amount": "4.00"},
            ],
        },
        expected=[
            {"order_date": "2026-01-05", "region": "North", "orders": 2, "revenue": "12.50"},
            {"order_date": "2026-01-05", "region": "Unknown", "orders": 1, "revenue": "4.00"},
        ],
    )
