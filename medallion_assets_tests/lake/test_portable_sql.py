"""What `portable` rewrites gives, on both engines, the values that plain Python computes."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from medallion_assets.catalog.lint.engines import engine_differences
from medallion_assets.catalog.portable import portable
from medallion_assets.lake.sql import literal
from medallion_assets_tests.lake.bench import tuples

START = datetime(2020, 12, 30, 23, 45, tzinfo=UTC)
# A Thursday and a Sunday of ISO week 53, a Monday in the next year's first week, and a Sunday before 1970.
DAYS = [date(2020, 12, 31), date(2021, 1, 3), date(2024, 12, 30), date(1969, 12, 28)]
AMOUNTS = [Decimal("2.75"), Decimal("-0.50"), Decimal("21.70"), Decimal("2.00")]
TEXTS = ["o'neil mc-x", "ÉCOLE  d2e", "", "a,b"]
ROWS = [
    (n, day, START + timedelta(hours=25 * n, minutes=20), amount, text)
    for n, (day, amount, text) in enumerate(zip(DAYS, AMOUNTS, TEXTS, strict=True))
]
SINCE = literal(START)

EXPECTED = {
    "weekday(d)": [day.weekday() for day in DAYS],
    "extract(dayofweek_iso from d)": [day.isoweekday() for day in DAYS],
    "date_part('DOW', d)": [day.isoweekday() % 7 + 1 for day in DAYS],
    "extract(yearofweek from d)": [day.isocalendar().year for day in DAYS],
    f"extract(hour from t - {SINCE})": [0, 1, 2, 3],
    f"extract(minute from t - {SINCE})": [20] * 4,
    f"timestampdiff(day, {SINCE}, t)": [(row[2] - START).days for row in ROWS],
    "nvl(d, d)": DAYS,
    "coalesce(m, 0) % 1": [amount % 1 for amount in AMOUNTS],
    "mod(coalesce(m, 0), 1)": [amount % 1 for amount in AMOUNTS],
    "cast(m as int) = 2": [int(amount) == 2 for amount in AMOUNTS],
    "abs(m)::bigint > 2": [int(abs(amount)) > 2 for amount in AMOUNTS],
    "case when n = 3 then 0 else m end": [*AMOUNTS[:3], 0],
    "case n when 3 then 0 else n / 2 end": [0, 0.5, 1, 0],
    "floor(if(n = 3, 0, m))": [2, -1, 21, 0],
    "rint(n + 0.5)": [round(n + 0.5) for n in range(4)],
    "isnan(cast(nullif(n, 1) as double))": [False] * 4,
    "initcap(s)": [" ".join(word.capitalize() for word in text.split(" ")) for text in TEXTS],
    "left(s, length(s) - 4)": [text[: max(len(text) - 4, 0)] for text in TEXTS],
    "'it''s'": ["it's"] * 4,
    "sum(m) over (order by d range between interval 3 days preceding and current row)": [
        sum(amount for other, amount in zip(DAYS, AMOUNTS, strict=True) if 0 <= (day - other).days <= 3) for day in DAYS
    ],
}


@pytest.mark.engines
def test_rewritten_sql_gives_the_values_that_spark_defines(bench):
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in ROWS)
    table = bench.append(f"select * from values {values} as v(n, d, t, m, s)")
    bench.engine.read(table.data).createOrReplaceTempView("edges")

    def columns(query):
        return [column.to_pylist() for column in bench.engine.spark.sql(portable(query)).toArrow().columns]

    selected = ", ".join(f"{sql} as c{number}" for number, sql in enumerate(EXPECTED))
    assert dict(zip(EXPECTED, columns(f"select n, {selected} from edges order by n")[1:], strict=True)) == EXPECTED
    totals = "select count_if(m > 0) filter (where n > 1), sum(if(n = 3, 0, m)), mode(n) from edges"
    assert tuples(bench.engine.spark.sql(portable(totals)).toArrow()) == [(2, sum(AMOUNTS[:3]), 0)]


@pytest.mark.engines
def test_a_table_keeps_its_cents_and_its_sundays(project):
    project.feed("sales", 'load: append\ncolumns: {day: date, amount: "decimal(9,2)"}\nderive: {dow: weekday(day)}')
    project.land("sales/a.csv", "day,amount\n2024-06-30,3.25\n")
    sql = "select day, dow, weekday(day) as again, case when dow = 0 then 0 else amount end as paid from silver.sales"
    project.gold("paid", "grain: [day]", sql)
    project.build()
    assert project.rows("gold.paid") == [(date(2024, 6, 30), 6, 6, Decimal("3.25"))]


@pytest.mark.parametrize(
    "sql",
    [
        "select 'weekday(d)', `nvl`, t.weekday, 10L % 12, '' -- weekday(d)\nfrom t left join u using (k)",
        "with weekday(d) as (select 1) select case  when d = 1 then 'a' /* why */ else w.end end from weekday",
        "select weekday(d",
        "select 'unclosed, weekday(d)",
    ],
)
def test_other_text_stays_as_it_is(sql):
    assert portable(sql) == sql


@pytest.mark.parametrize(
    ("hazard", "remedy"),
    [
        ("select m / n as v from silver.s", "select cast(m as double) / n as v from silver.s"),
        ("select d - d as v from silver.s", "select datediff(d, d) as v from silver.s"),
        ("select d + interval 5 hours as v from silver.s", "select d + interval 5 days as v from silver.s"),
        (
            "select sum(n) over (order by d range 6 preceding) as v from silver.s",
            "select sum(n) over (order by d range interval 6 days preceding) as v from silver.s",
        ),
        (
            "select n as v from silver.s where n = 1 or n not in (select n from silver.s)",
            "select n as v from silver.s where n = 1 and n not in (select n from silver.s)",
        ),
        (
            "select sum(x) as v from (select 0 as x union all select m from silver.s)",
            "select sum(x) as v from (select 0.00 as x union all select m from silver.s)",
        ),
        *(
            (f"select {hazard} as v from silver.s", "select round(m / n, 2) as v from silver.s")
            for hazard in (
                "approx_count_distinct(n)",
                "percentile_approx(n, 0.5)",
                "median(distinct n)",
                "try_avg(m)",
                "floor(n / 3, 2)",
                "collect_list(n) over ()",
                "concat_ws('-', cast(d as timestamp))",
                "format_string('%s', m)",
                "regexp_replace('a', '(a)', '$1x')",
                "split('ab', '')",
                "(select n from silver.s intersect all select n from silver.s)",
                "(select max(x) from silver.s unpivot (x for k in (n, m)))",
            )
        ),
    ],
)
def test_validate_warns_of_what_cannot_be_rewritten(project, hazard, remedy):
    project.feed("s", 'load: append\ncolumns: {n: int, d: date, m: "decimal(9,2)"}')
    project.gold("hazard", "grain: [v]", hazard)
    project.gold("remedy", "grain: [v]", remedy)
    assert [finding.path.name for finding in engine_differences(project.catalog)] == ["hazard.sql"]


def test_validate_warns_in_python_transforms(project):
    project.feed("s", "load: append\ncolumns: {n: int, d: date}")
    project.gold("g", "grain: [n]\ninputs: {silver.s: {}}")
    code = """
        from pyspark.sql import functions as F
        def transform(inputs, parameters):
            frame = inputs["silver.s"].withColumn("a", F.weekday("d"))
            frame = frame.withColumn("b", F.when(F.col("n") == 0, 0).otherwise(1 / F.col("n")))
            frame = frame.withColumn("c", F.when(F.col("n") == parameters["processing_date"].weekday(), 0).otherwise(1))
            return frame.selectExpr("*", "nvl(d, d) as e")
    """
    project.write("shop/gold/g.py", code)
    assert sorted(finding.line for finding in engine_differences(project.catalog)) == [3, 4, 6]
