"""Eight orders in, every gold table out. The expected rows were worked out from the orders, without the SQL."""

import pytest

from medallion_assets_tests.domains.sales.sales_project import (
    LONG_AGO,
    assert_rows,
    gold_tables,
    land_orders,
    land_table,
    order,
    product,
    sales_project,
)
from medallion_assets_tests.support import check

ORDERS = [
    order(1, "2023-02-28 10:00", 1, 1, (1000, 80, 20), ships_in=2),
    order(2, "2024-02-28 08:59", 1, 1, (1050, 84, 21), ships_in=2),
    order(3, "2024-02-28 17:59", 2, 1, (1800, 144, 36), ships_in=7, person=275, modified="2024-03-06 18:00"),
    order(3, "2024-02-28 17:59", 2, 1, (9000, 720, 180), status=1, person=275),  # Its outdated revision.
    order(4, "2024-02-28 23:30", 1, 1, (30, 1, 0), ships_in=1),  # Already the 29th in UTC.
    order(5, "2024-02-29 18:00", 1, 1, (1200, 96, 24), status=1),
    order(6, "2024-02-29 09:00", 3, 7, (1000, 80, 20), status=6),
    order(7, "2024-03-02 05:00", 3, 7, (100, 8, 2), ships_in=1),  # A Saturday. Lines for 80 are missing.
    order(8, "2024-03-06 14:00", 1, 7, (200, 16, 4), status=1),  # No lines at all.
]
LINES = [
    (1, 1, 1, 10, 1000, 1000),
    (2, 2, 1, 10, 1000, 1000),
    (2, 3, 2, 20, 25, 50),
    (3, 4, 2, 10, 1000, 1800),
    *[(4, line, 1, 20, 10, 10) for line in (5, 6, 7)],
    (5, 8, 1, 10, 1200, 1200),
    (6, 9, 1, 10, 1000, 1000),
    (7, 10, 10, 30, 2, 20),
    (99, 11, 1, 20, 77, 77),  # Its order has not arrived.
]

EXPECTED = {
    "dim_customer": """
        customer_id | customer_type | territory_name | _is_current
        -           | Unknown       | Unknown        | -
        1           | Individual    | Northwest      | no
        1           | Individual    | France         | yes
        2           | Reseller      | Northwest      | yes
        3           | Individual    | France         | yes
    """,
    "dim_product": """
        product_id | product_name | product_subcategory | product_category
        -          | Unknown      | Unknown             | Unknown
        10         | Bike         | Road Bikes          | Bikes
        20         | Helmet       | Gear                | Accessories
        30         | Bolt         | Unknown             | Unknown
        40         | Pump         | Gear                | Accessories
        50         | Lock         | Gear                | Accessories
    """,
    "fact_sales_orders": """
        sales_order_id | order_date | order_hour | territory_name | is_open | total_revenue
        1              | 2023-02-28 | 10         | Northwest      | no      | 1100
        2              | 2024-02-28 | 8          | Northwest      | no      | 1155
        3              | 2024-02-28 | 17         | Northwest      | no      | 1980
        4              | 2024-02-28 | 23         | Northwest      | no      | 31
        5              | 2024-02-29 | 18         | Northwest      | yes     | 1320
        7              | 2024-03-02 | 5          | France         | no      | 110
        8              | 2024-03-06 | 14         | France         | yes     | 220
    """,
    "fact_sales_lines": """
        sales_order_id | sales_order_line_id | product_category | line_revenue | cost_amount | tax_amount | total_revenue
        1              | 1                   | Bikes            | 1000         | 500         | 80         | 1100
        2              | 2                   | Bikes            | 1000         | 500         | 80         | 1100
        2              | 3                   | Accessories      | 50           | 20          | 4          | 55
        3              | 4                   | Bikes            | 1800         | 1000        | 144        | 1980
        4              | 5                   | Accessories      | 10           | 10          | 0.3333     | 10.3333
        4              | 6                   | Accessories      | 10           | 10          | 0.3334     | 10.3334
        4              | 7                   | Accessories      | 10           | 10          | 0.3333     | 10.3333
        5              | 8                   | Bikes            | 1200         | 600         | 96         | 1320
        7              | 0                   | Unallocated      | 0            | -           | 6.4        | 88
        7              | 10                  | Unknown          | 20           | 10          | 1.6        | 22
        8              | 0                   | Unallocated      | 0            | -           | 16         | 220
    """,
    "daily_sales_summary": """
        order_date | territory_id | online_order_flag | total_orders | unique_customers | total_revenue
        2023-02-28 | 1            | yes               | 1            | 1                | 1100
        2024-02-28 | 1            | no                | 1            | 1                | 1980
        2024-02-28 | 1            | yes               | 2            | 1                | 1186
        2024-02-29 | 1            | yes               | 1            | 1                | 1320
        2024-03-02 | 7            | yes               | 1            | 1                | 110
        2024-03-06 | 7            | yes               | 1            | 1                | 220

        total_revenue | subtotal_amount | tax_amount | freight_amount | avg_order_value | max_order_value | min_order_value
        1100          | 1000            | 80         | 20             | 1100            | 1100            | 1100
        1980          | 1800            | 144        | 36             | 1980            | 1980            | 1980
        1186          | 1080            | 85         | 21             | 593             | 1155            | 31
        1320          | 1200            | 96         | 24             | 1320            | 1320            | 1320
        110           | 100             | 8          | 2              | 110             | 110             | 110
        220           | 200             | 16         | 4              | 220             | 220             | 220
    """,
    "daily_sales_dashboard": """
        order_date | territory_name | product_category | line_revenue | total_revenue | revenue_last_year | yoy_growth_pct
        2023-02-28 | Northwest      | Bikes            | 1000         | 1100          | -                 | -
        2024-02-28 | Northwest      | Bikes            | 2800         | 3080          | 1100              | 180
        2024-02-28 | Northwest      | Accessories      | 80           | 86            | -                 | -
        2024-02-29 | Northwest      | Bikes            | 1200         | 1320          | 1100              | 20
        2024-03-02 | France         | Unknown          | 20           | 22            | -                 | -
        2024-03-02 | France         | Unallocated      | 0            | 88            | -                 | -
        2024-03-06 | France         | Unallocated      | 0            | 220           | -                 | -

        total_revenue | total_orders | unique_customers | avg_order_value | order_value_stddev | revenue_per_customer
        1100          | 1            | 1                | 1100            | -                  | 1100
        3080          | 2            | 2                | 1540            | 622.25             | 1540
        86            | 2            | 1                | 43              | 16.97              | 86
        1320          | 1            | 1                | 1320            | -                  | 1320
        22            | 1            | 1                | 22              | -                  | 22
        88            | 1            | 1                | 88              | -                  | 88
        220           | 1            | 1                | 220             | -                  | 220

        total_revenue | early_hours_revenue | business_hours_revenue | after_hours_revenue | is_weekend
        1100          | 0                   | 1100                   | 0                   | no
        3080          | 1100                | 1980                   | 0                   | no
        86            | 55                  | 0                      | 31                  | no
        1320          | 0                   | 0                      | 1320                | no
        22            | 22                  | 0                      | 0                   | yes
        88            | 88                  | 0                      | 0                   | yes
        220           | 0                   | 220                    | 0                   | no
    """,
    "customer_acquisition": """
        order_month | territory_name | customer_type | new_customers | returning_customers | new_customer_revenue
        2023-02-01  | Northwest      | Individual    | 1             | 0                   | 1100
        2024-02-01  | Northwest      | Individual    | 0             | 1                   | 0
        2024-02-01  | Northwest      | Reseller      | 1             | 0                   | 1980
        2024-03-01  | France         | Individual    | 1             | 1                   | 110
    """,
    "inventory_turnover": """
        product_id | units_sold | cost_of_goods_sold | units_on_hand | inventory_value | turnover_ratio | days_of_supply
        10         | 4          | 2100               | 7             | 4200            | 0.5            | 638.75
        20         | 5          | 50                 | 8             | 80              | 0.63           | 584
        30         | 10         | 10                 | 100           | 100             | 0.1            | 3650
        50         | 0          | 0                  | 50            | 100             | 0              | -
    """,
    "sales_vs_quota": """
        quota_start_date | quota_end_date | territory_name | quota_amount | subtotal_amount | attainment_pct | is_quota_met
        2023-01-01       | 2023-03-31     | Northwest      | 1000         | 0               | 0              | no
        2024-01-01       | 2024-04-01     | Northwest      | 1500         | 1800            | 120            | yes
        2024-04-02       | 2024-07-01     | Northwest      | 0            | 0               | -              | yes
    """,
    "daily_revenue_summary": """
        order_date | total_orders | total_revenue | online_revenue | avg_order_value | revenue_7_days | yoy_growth_pct
        2023-02-28 | 1            | 1100          | 1100           | 1100            | 1100           | -
        2024-02-28 | 3            | 3166          | 1186           | 1055.33         | 3166           | 187.82
        2024-02-29 | 1            | 1320          | 1320           | 1320            | 4486           | 20
        2024-03-02 | 1            | 110           | 110            | 110             | 4596           | -
        2024-03-06 | 1            | 220           | 220            | 220             | 1650           | -
    """,
    "hourly_operations_kpi": """
        order_date | order_hour | total_revenue | online_orders | open_orders | late_orders | avg_days_to_ship
        2023-02-28 | 10         | 1100          | 1             | 0           | 0           | 2
        2024-02-28 | 8          | 1155          | 1             | 0           | 0           | 2
        2024-02-28 | 17         | 1980          | 0             | 0           | 1           | 7
        2024-02-28 | 23         | 31            | 1             | 0           | 0           | 1
        2024-02-29 | 18         | 1320          | 1             | 1           | 0           | -
        2024-03-02 | 5          | 110           | 1             | 0           | 0           | 1
        2024-03-06 | 14         | 220           | 1             | 1           | 0           | -
    """,
    "weekly_executive_dashboard": """
        week_start_date | territory_group | unique_customers | total_revenue | avg_order_value | wow_growth_pct
        2023-02-27      | North America   | 1                | 1100          | 1100            | -
        2024-02-26      | North America   | 2                | 4486          | 1121.5          | -
        2024-02-26      | Europe          | 1                | 110           | 110             | -
        2024-03-04      | Europe          | 1                | 220           | 220             | 100
    """,
    "monthly_finance": """
        order_month | total_orders | subtotal_amount | tax_amount | freight_amount | total_revenue | yoy_growth_pct
        2023-02-01  | 1            | 1000            | 80         | 20             | 1100          | -
        2024-02-01  | 4            | 4080            | 325        | 81             | 4486          | 307.82
        2024-03-01  | 2            | 300             | 24         | 6              | 330           | -

        order_month | discount_amount | cost_of_goods_sold | uncosted_amount | gross_margin_amount | gross_margin_pct
        2023-02-01  | 0               | 500                | 0               | 500                 | 50
        2024-02-01  | 200             | 2150               | 0               | 1930                | 47.3
        2024-03-01  | 0               | 10                 | 280             | 10                  | 50
    """,
    "intraday_sales_metrics": """
        order_date | day_part | total_revenue | day_to_date_revenue | revenue_last_week | wow_growth_pct
        2023-02-28 | 06-14    | 1100          | 1100                | -                 | -
        2024-02-28 | 06-14    | 1155          | 1155                | -                 | -
        2024-02-28 | 14-22    | 1980          | 3135                | -                 | -
        2024-02-28 | 22-24    | 31            | 3166                | -                 | -
        2024-02-29 | 14-22    | 1320          | 1320                | -                 | -
        2024-03-02 | 00-06    | 110           | 110                 | -                 | -
        2024-03-06 | 14-22    | 220           | 220                 | 1980              | -88.89
    """,
    "business_hours_inventory": """
        product_id | units_on_hand | units_committed | units_available | recent_revenue | stock_status
        10         | 7             | 1               | 6               | 4400           | Low
        20         | 8             | 0               | 8               | 86             | Reorder
        40         | 0             | 0               | 0               | 0              | Out of stock
        50         | 50            | 0               | 50              | 0              | OK
    """,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = sales_project(tmp_path_factory.mktemp("sales"))
    end = ("{A}", LONG_AGO)
    land_table(
        project,
        "SalesTerritory",
        (1, "Northwest", "US", "North America", 0, 0, 0, 0, *end),
        (7, "France", "FR", "Europe", 0, 0, 0, 0, *end),
    )
    land_table(project, "ProductCategory", (1, "Bikes", *end), (4, "Accessories", *end))
    land_table(project, "ProductSubcategory", (2, 1, "Road Bikes", *end), (31, 4, "Gear", *end))
    land_table(
        project,
        "Product",
        product(10, "Bike", 600, 2),
        product(20, "Helmet", 10, 31, reorder_point=8),
        product(30, "Bolt", 1, None, is_finished=0),
        product(40, "Pump", 5, 31),
        product(50, "Lock", 2, 31),
    )
    land_table(
        project,
        "ProductCostHistory",
        (10, "2023-01-01 00:00:00", "2024-02-29 00:00:00", 500, LONG_AGO),
        (10, "2024-02-29 00:00:00", None, 600, LONG_AGO),
    )
    stock = [(10, 1, 4), (10, 2, 3), (20, 1, 8), (30, 1, 100), (50, 1, 50)]
    land_table(project, "ProductInventory", *[(item, place, "A", 1, units, *end) for item, place, units in stock])
    land_table(
        project,
        "Customer",
        (1, 11, None, 7, "AW1", "{A}", "2024-02-29 12:00:00"),
        (1, 11, None, 1, "AW1", "{A}", "2023-06-01 00:00:00"),  # Later than this customer's first order.
        (2, None, 900, 1, "AW2", *end),
        (3, 13, None, 7, "AW3", *end),
    )
    land_table(project, "SalesPerson", (275, 1, 1000, 0, 0.01, 0, 0, *end))
    quotas = [("2023-01-01", 1000), ("2024-01-01", 1500), ("2024-04-02", 0)]
    land_table(project, "SalesPersonQuotaHistory", *[(275, f"{day} 00:00:00", amount, *end) for day, amount in quotas])
    land_orders(project, 1, ORDERS, LINES)
    return project, project.build()


@pytest.fixture
def copy(built, tmp_path):
    return built[0].copy_to(tmp_path / "copy")


def test_every_gold_table_has_an_example(built):
    assert sorted(gold_tables(built[0])) == sorted(f"gold.{name}" for name in EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_rows_out(built, name):
    for columns in EXPECTED[name].split("\n\n"):
        assert_rows(built[0], f"gold.{name}", columns)


def homes_of_first_customer(project):
    homes = dict(project.rows("gold.dim_customer", "customer_key", "territory_name"))
    orders = project.rows("gold.fact_sales_orders", "customer_id", "sales_order_id", "customer_key")
    return {number: homes[key] for customer, number, key in orders if customer == 1}


def test_an_order_joins_the_customer_version_in_force(built):
    assert homes_of_first_customer(built[0]) == {
        1: "Northwest",
        2: "Northwest",
        4: "Northwest",
        5: "France",
        8: "France",
    }


def test_a_move_that_is_reported_late_takes_the_orders_since_with_it(copy):
    land_table(copy, "Customer.late", (1, 11, None, 7, "AW1", "{A}", "2024-02-28 12:00:00"))
    copy.build("fact_sales_orders")
    assert homes_of_first_customer(copy) == {1: "Northwest", 2: "Northwest", 4: "France", 5: "France", 8: "France"}


def test_lines_that_do_not_fit_raise_warnings_and_nothing_else_does(built):
    failed = {
        (name, result.name): result.failing_rows
        for name, attempt in built[1].items()
        for result in attempt.checks
        if not result.passed
    }
    assert failed == {
        ("gold.fact_sales_lines", "lines_have_an_order"): 1,
        ("gold.fact_sales_lines", "lines_cover_their_order"): 2,
        ("gold.fact_sales_lines", "lines_have_a_category"): 1,
    }


def test_card_details_reach_no_table(built):
    for name in ("bronze.sales_orders", "silver.sales_orders"):
        assert "105041Vi84182" not in str(built[0].records(name))


def test_a_correction_reaches_next_years_growth_and_late_lines_their_order(copy):
    corrected = order(1, "2023-02-28 10:00", 1, 1, (2000, 160, 40), ships_in=2, modified="2024-03-07 09:00")
    free_goods = order(9, "2024-03-06 15:00", 1, 7, (0, 0, 5))
    lines = [(1, 1, 2, 10, 1000, 2000), (7, 12, 4, 20, 20, 80), (9, 13, 1, 10, 0, 0), (9, 14, 1, 20, 0, 0)]
    land_orders(copy, 2, [corrected, free_goods], lines)
    copy.build("daily_sales_dashboard")
    assert_rows(
        copy,
        "gold.daily_sales_dashboard",
        """
        order_date | product_category | total_revenue | yoy_growth_pct
        2023-02-28 | Bikes            | 2200          | -
        2024-02-28 | Bikes            | 3080          | 40
        2024-02-28 | Accessories      | 86            | -
        2024-02-29 | Bikes            | 1320          | -40
        2024-03-02 | Unknown          | 22            | -
        2024-03-02 | Accessories      | 88            | -
        2024-03-06 | Unallocated      | 220           | -
        2024-03-06 | Bikes            | 2.5           | -
        2024-03-06 | Accessories      | 2.5           | -
        """,
    )


def test_an_implausible_order_reaches_no_gold_table(copy):
    before = {name: copy.version(name) for name in gold_tables(copy)}
    land_orders(copy, 2, [order(9, "2024-03-06 15:00", 1, 7, (2_000_000, 0, 0))])
    attempts = copy.run()
    for name in ("gold.fact_sales_orders", "gold.daily_sales_summary"):
        assert check(attempts[name], "plausible_order").blocks
    assert {name: copy.version(name) for name in before} == before
