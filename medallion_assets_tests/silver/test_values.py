"""Each spelling gives its one meaning, or is quarantined with the cause."""

import csv
import io
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.engines


def utc(*fields):
    return datetime(*fields, tzinfo=UTC)


class Refused:
    def __init__(self, cause=""):
        self.cause = cause

    def __eq__(self, other):
        return isinstance(other, Refused) and (self.cause in other.cause or other.cause in self.cause)

    def __repr__(self):
        return f"Refused({self.cause!r})"


def read(project, cases, source=""):
    """`cases` maps a column's declaration to its texts. Each text gets a row of its own."""
    names = {declaration: f"c{number}" for number, declaration in enumerate(cases)}
    columns = "".join(f"\n  {name}: {declaration}" for declaration, name in names.items())
    project.feed(
        "values",
        f'source: {{connection: landing, path: "values/*"{source}}}\nload: append\n'
        f"quarantine: {{max_rows: 1000}}\ncolumns:\n  id: int{columns}",
    )
    rows = [(declaration, text) for declaration, texts in cases.items() for text in texts]
    content = io.StringIO()
    writer = csv.DictWriter(content, ["id", *names.values()])
    writer.writeheader()
    writer.writerows({"id": number, names[declaration]: text} for number, (declaration, text) in enumerate(rows))
    project.land("values/1.csv", content.getvalue().encode())
    project.build()
    good = {row["id"]: row for row in project.records("silver.values")}
    bad = {int(row["id"]): Refused(row["_reason"]) for row in project.records("quarantine.values")}
    found = {declaration: {} for declaration in cases}
    for number, (declaration, text) in enumerate(rows):
        found[declaration][text] = good[number][names[declaration]] if number in good else bad[number]
    return found


def test_numbers(project):
    no = Refused("is not a valid")
    cases = {
        "bigint": {
            "12": 12, " 12 ": 12, "+7": 7, "007": 7, "-3": -3, "3.00": 3, "1e3": 1000, "1,234": 1234, "$12": 12,
            "9007199254740993": 9007199254740993, "1.5e1": 15, "   ": None, "1.5": no, "15e-1": no, "ten": no,
            "9223372036854775808": no, "0x10": no, "1 2": no, "-": no, "1.23457E+11": Refused("spreadsheet"),
            "NULL": Refused("null_values"),
        },
        "int": {"2147483647": 2147483647, "2147483648": no},
        '"decimal(9,2)"': {
            "1,234.50": Decimal("1234.50"), "$12": Decimal(12), "-$1,200.5": Decimal("-1200.5"), "1e3": Decimal(1000),
            "(12.50)": Decimal("-12.5"), "($3)": Decimal(-3), "12-": Decimal(-12), ".5": Decimal("0.5"),
            "5.": Decimal(5), "1.005": Decimal("1.01"), "-1.005": Decimal("-1.01"), "2.5E-2": Decimal("0.03"),
            "12 €": Decimal(12), "1 234.5": Decimal("1234.5"), "−4": Decimal(-4), "1,23,456": Decimal(123456),
            "10000000": no, "12%": no, "NaN": no, ".": no, "1.2.3": no, "--5": no, "1-2": no, "e5": no, "$": no,
            "(-5)": no, "+-5": no, "1.-5": no, "1_000": no,
        },
        '"decimal(20,0)"': {"12345678901234567890": Decimal(12345678901234567890), "2.5": no, "2.0": Decimal(2)},
        "double": {"1e-7": 1e-7, "1,000.25": 1000.25, "-0.5": -0.5, "NaN": no, "inf": no, "1d": no, "1e999": no},
        "boolean": {"TRUE": True, "y": True, "1": True, "1.00": True, "No": False, "0": False, "2": no, "ja": no},
        "string": {" 007 ": "007", "NULL": "NULL", "it's": "it's", " ": None},
        "{type: string, case: upper}": {" cash": "CASH"},
        "{type: double, null_values: [-9999, (D)]}": {"-9999": None, " (D)": None, "-999": -999.0},
    }  # fmt: skip
    assert read(project, cases) == cases


def test_a_decimal_comma_casts_doubt_on_the_thousands_of_its_file(project):
    needs = Refused("decimal: ")
    cases = {'"decimal(9,3)"': {"12,5": needs, "1.234,50": needs, "1,234": needs, "1.234": needs, "7": Decimal(7)}}
    assert read(project, cases) == cases


def test_a_declared_decimal_comma(project):
    cases = {
        '"decimal(9,3)"': {
            "12,5": Decimal("12.5"), "1.234,50": Decimal("1234.5"), "1,234": Decimal("1.234"), "1.234": Decimal(1234),
            "-0,5 €": Decimal("-0.5"), "12.5": Refused("is not a valid"),
        },
        "bigint": {"1.000": 1000, "3,00": 3},
    }  # fmt: skip
    assert read(project, cases, ', decimal: ","') == cases


def test_dates_and_times(project):
    no, day = Refused("is not a valid"), date(2026, 3, 25)
    cases = {
        "date": {
            "2026-03-25": day, "2026/3/25": day, "20260325": day, "25/03/2026": day, "3/25/2026": day,
            "25.3.2026": day, "25 Mar 2026": day, "25-MAR-2026": day, "March 25, 2026": day,
            "Wed, 25th March 2026": day, "2026-03-25 23:30:00": day, "2026-03-25T00:00:00Z": day,
            "3/25/2026 12:00:00 AM": day, "3/3/2026": date(2026, 3, 3), "9999-12-31": date(9999, 12, 31),
            "3/4/2026": Refused("date_order"), "25/03/26": Refused("format"), "2026-02-30": no, "2026": no,
            "2026-03-25x": no, "2026-03-255": no, "0000-00-00": no, "45000": no, "13/13/2026": no,
        },
        "timestamp": {
            "2026-01-15 09:00:00": utc(2026, 1, 15, 14), "2026-07-15 09:00:00": utc(2026, 7, 15, 13),
            "2026-07-15T09:00:00Z": utc(2026, 7, 15, 9), "2026-07-15T09:00:00+02:00": utc(2026, 7, 15, 7),
            "2026-07-15 09:00:00 -0330": utc(2026, 7, 15, 12, 30), "2026-07-15 09:00+02": utc(2026, 7, 15, 7),
            "2026-07-15 09:00:00 UTC": utc(2026, 7, 15, 9), "2026-07-15": utc(2026, 7, 15, 4),
            "2026-01-15 09:00:00.123456789": utc(2026, 1, 15, 14, 0, 0, 123456),
            "1/15/2026 12:05 AM": utc(2026, 1, 15, 5, 5), "15 Jan 2026 1:05:09 pm": utc(2026, 1, 15, 18, 5, 9),
            # The hour that spring skips moves on, and the one that autumn repeats is its first.
            "2026-03-08 02:30:00": utc(2026, 3, 8, 7, 30), "2026-11-01 01:30:00": utc(2026, 11, 1, 5, 30),
            "9999-12-31 00:00:00": utc(9999, 12, 31, 5), "1900-01-01 00:00:00": utc(1900, 1, 1, 5),
            "2026-01-15 25:00:00": no, "2026-01-15 13:00 PM": no, "2026-01-15 09:00:00 EST": no, "2026": no,
        },
        '{type: date, format: "d/M/yyyy"}': {"3/4/2026": date(2026, 4, 3), "2026-04-03": date(2026, 4, 3), "3/25/2026": no},
        '{type: timestamp, format: "dd-MMM-yy HH:mm:ss"}': {"01-MAR-17 09:05:00": utc(2017, 3, 1, 14, 5)},
    }  # fmt: skip
    assert read(project, cases) == cases


def test_a_declared_day_order_and_zone(project):
    cases = {"timestamp": {"3/4/2026 10:00": utc(2026, 4, 3, 8), "3/25/2026 10:00": Refused("is not a valid")}}
    assert read(project, cases, ", date_order: dmy, timezone: Europe/Berlin") == cases


def test_typed_sources_are_converted_as_strictly_as_text(project):
    project.feed(
        "typed",
        """
        load: append
        columns: {id: string, quantity: int, price: "decimal(9,2)", day: date}
        """,
    )
    rows = pa.table(
        {
            "id": [12.0, 13.0, 14.0],
            "quantity": [3.0, 2.5, 3e10],
            "price": [1.005, 1.0, 1.0],
            "day": pa.array([utc(2026, 3, 2, 3)] * 3, pa.timestamp("us", "UTC")),
        }
    )
    content = io.BytesIO()
    pq.write_table(rows, content)
    project.land("typed/1.parquet", content.getvalue())
    project.land("typed/2.csv", "id,quantity,price,day\n15,4,2.50,2026-03-05\n")
    project.build()
    assert project.rows("silver.typed") == [
        ("12", 3, Decimal("1.01"), date(2026, 3, 1)),
        ("15", 4, Decimal("2.50"), date(2026, 3, 5)),
    ]
    assert project.rows("quarantine.typed", "id") == [(13.0,), (14.0,)]


def test_json_numbers_are_not_misread_after_decimal_changes(project):
    declaration = 'source: {connection: landing, path: "prices/*"%s}\nload: append\ncolumns: {price: "decimal(9,3)"}'
    project.feed("prices", declaration % "")
    project.land("prices/1.jsonl", '{"price": 1.234}\n')
    project.build()
    project.feed("prices", declaration % ', decimal: ","')
    assert "would be misread" in project.run()["silver.prices"].message
    shutil.rmtree(project.lake.location("bronze.prices"))
    project.build()
    assert project.rows("silver.prices") == [(Decimal("1.234"),)]
