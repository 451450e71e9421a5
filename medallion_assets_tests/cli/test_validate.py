import pytest
from click.testing import CliRunner

from medallion_assets.catalog import BUNDLED_PROJECT
from medallion_assets.cli import main
from medallion_assets_tests.catalog.declarations import with_feeds
from medallion_assets_tests.support import SHARED


def validate(root, *options):
    return CliRunner().invoke(main, ["validate", "--project", str(root), *options])


@pytest.mark.parametrize("root", [BUNDLED_PROJECT, SHARED / "example"], ids=["bundled", "example"])
def test_shipped_projects_are_clean(root):
    if not root.is_dir():
        pytest.skip("the example is not beside this checkout")
    result = validate(root, "--strict")
    assert result.exit_code == 0, result.output


def test_an_error_gives_place_reason_and_fix_and_touches_no_data(project, monkeypatch):
    monkeypatch.chdir(project.root)
    with_feeds(project).gold("model", "", "select\n  prise -- allow unknown-column\nfrom silver.orders")
    result = validate(".")
    assert result.exit_code == 2
    assert result.output.splitlines() == [
        "shop/gold/model.sql:2: error: what this query reads has no column `prise`. [unknown-column]",
        "    Fix: Did you mean `price`?",
        "Checked 5 tables: 1 error, 0 warnings.",
    ]
    assert {path.name for path in project.root.iterdir()} == {"medallion.yaml", "shop"}


def test_an_impossible_sla_is_a_warning_that_only_strict_fails_on(project):
    with_feeds(project, orders="refresh: weekly")
    project.gold("model", "inputs: {silver.orders: {max_age: 1d}}\nsla: 1h", "select * from silver.orders")
    result = validate(project.root)
    assert result.exit_code == 0
    assert "model.yaml:2: warning: gold.model cannot always meet its 1h SLA" in result.output
    assert validate(project.root, "--strict").exit_code == 2


def test_a_project_that_does_not_load_ends_with_2(project):
    project.gold("model", "grian: [n]", "select 1 as n")
    result = validate(project.root)
    assert result.exit_code == 2 and "Did you mean `grain`?" in result.output
