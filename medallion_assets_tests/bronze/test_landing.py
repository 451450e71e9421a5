from datetime import UTC, datetime, timedelta

import pytest

from medallion_assets.errors import MedallionError
from medallion_assets_tests.bronze.loads import waiting

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
FILES = ["top.csv", "Orders/a.CSV", "Orders/b [1].csv", "Orders/2024/c.csv", "Orders/2024/05/d.tsv", "other/e.csv"]


def paths(project, pattern, options=""):
    project.feed(
        "orders", f"source: {{connection: landing, path: '{pattern}'{options}}}\nload: append\ncolumns: {{id: int}}"
    )
    return [file.path for file in waiting(project)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.csv", [0]),
        ("TOP.csv", [0]),
        ("./top.csv", [0]),
        ("orders/*.csv", [1, 2]),
        ("orders\\*.csv", [1, 2]),
        ("orders/?.csv", [1]),
        ("orders/b [1].csv", [2]),
        ("orders/* [1].csv", [2]),
        ("orders/*/*", [3]),
        ("orders/**", [1, 2, 3, 4]),
        ("orders/**/*.csv", [1, 2, 3]),
        ("orders/**.csv", [1, 2, 3]),
        ("orders/2024/**/*.{csv,tsv}", [3, 4]),
        ("{other,orders}/{a,e}.csv", [1, 5]),
        ("*/e.csv", [5]),
        ("missing/*", []),
        ("top.csv/*", []),
    ],
)
def test_patterns(project, pattern, expected):
    for path in FILES:
        project.land(path, "id\n1\n")
    assert paths(project, pattern) == [FILES[index] for index in expected]


def test_excluded_files_are_left_out(project):
    for path in FILES:
        project.land(path, "id\n1\n")
    assert paths(project, "**", ", exclude: ['orders/2024/**', '**/{a,top}.csv']") == [FILES[2], FILES[5]]


def test_a_pattern_cannot_leave_its_connection(project):
    with pytest.raises(MedallionError, match="must be below the folder"):
        paths(project, "../*.csv")


def test_hidden_and_temporary_files_are_not_data(project):
    names = ".a.csv ~$a.xlsx a.csv.tmp a.PART a.crdownload _SUCCESS .sync/a.csv _temporary/0/a.csv Thumbs.db _a.csv"
    for name in names.split():
        project.land(f"orders/{name}", "id\n1\n")
    assert paths(project, "orders/**") == ["orders/_a.csv"]


def test_files_go_by_time_and_those_that_came_together_by_natural_name(project):
    for name, seconds in {"z": -60, "part10": 0, "Part9": 2, "part1": 4, "a": 60}.items():
        project.land(f"{name}.csv", "id\n1\n", NOON + timedelta(seconds=seconds))
    assert paths(project, "*") == ["z.csv", "part1.csv", "Part9.csv", "part10.csv", "a.csv"]
