"""Crops and recalls, from a few rows worked by hand."""

import json

import pytest

from medallion_assets_tests.domains.federal.agencies import accounting, federal, lines
from medallion_assets_tests.domains.worked_examples import assert_table, failed_checks

HEADER = "Program,Year,Period,Geo Level,State,Commodity,Data Item,Domain,Value"
CORN_ACRES, CORN_BUSHELS = "CORN, GRAIN - ACRES HARVESTED", "CORN, GRAIN - PRODUCTION, MEASURED IN BU"
CORN_YIELD = "CORN, GRAIN - YIELD, MEASURED IN BU / ACRE"
WHEAT_ACRES, WHEAT_BUSHELS = "WHEAT - ACRES HARVESTED", "WHEAT - PRODUCTION, MEASURED IN BU"


def figure(year, state, item, value, program="SURVEY", period="YEAR", level="STATE", domain="TOTAL"):
    level = "NATIONAL" if state == "US TOTAL" else level
    return f'{program},{year},{period},{level},{state},{item.split()[0].strip(",")},"{item}",{domain},"{value}"'


def recall(number, kind, reason, quantity, language="English"):
    return {
        "field_recall_number": number,
        "field_recall_date": "2023-03-01",
        "field_recall_classification": kind,
        "field_recall_reason": reason,
        "field_qty_recovered": quantity,
        "langcode": language,
    }


@pytest.fixture(scope="module")
def usda(tmp_path_factory, pytestconfig):
    project = federal(tmp_path_factory.mktemp("usda"), pytestconfig, "usda")
    figures = [
        figure(2022, "US TOTAL", CORN_BUSHELS, "160,000"),
        figure(2022, "IOWA", CORN_BUSHELS, "80,000"),
        figure(2023, "US TOTAL", CORN_ACRES, "1,250"),
        figure(2023, "US TOTAL", CORN_BUSHELS, "200,000"),
        figure(2023, "IOWA", CORN_ACRES, 500),
        figure(2023, "IOWA", CORN_BUSHELS, 1),
        figure(2023, "IOWA", CORN_YIELD, 201),
        figure(2023, "OHIO", CORN_ACRES, 100),
        figure(2023, "OHIO", CORN_BUSHELS, "21,000"),
        figure(2023, "UTAH", CORN_BUSHELS, " (D)"),
        figure(2023, "OTHER STATES", CORN_BUSHELS, "50,000"),
        figure(2023, "OTHER STATES", CORN_YIELD, 0),
        figure(2023, "IOWA", CORN_YIELD, 999, period="YEAR - AUG FORECAST"),
        figure(2023, "IOWA", CORN_BUSHELS, 999, program="CENSUS"),
        figure(2023, "IOWA", CORN_BUSHELS, 999, level="COUNTY"),
        figure(2023, "IOWA", CORN_BUSHELS, 999, domain="ORGANIC STATUS"),
        figure(2022, "KANSAS", WHEAT_BUSHELS, "30,000"),
        figure(2023, "KANSAS", WHEAT_ACRES, 900),
        figure(2023, "KANSAS", WHEAT_BUSHELS, "36,000"),
        figure(2023, "KANSAS", "WHEAT, WINTER - PRODUCTION, MEASURED IN BU", "35,000"),
        figure(2023, "IDAHO", WHEAT_ACRES, 100),
        figure(2023, "IDAHO", WHEAT_BUSHELS, "9,000"),
        figure(2023, "OHIO", WHEAT_ACRES, 50),
        figure(2023, "OHIO", WHEAT_BUSHELS, " (NA)"),
        figure(2023, "US TOTAL", "STRAWBERRIES - PRODUCTION, MEASURED IN CWT", 200),
        figure(2023, "FLORIDA", "STRAWBERRIES - PRODUCTION, MEASURED IN CWT", 240),
        figure(2023, "FLORIDA", "STRAWBERRIES - PRODUCTION, MEASURED IN TONS", 12),
        figure(2023, "IDAHO", "LENTILS - ACRES HARVESTED", 7),
    ]
    project.land("usda/5C1B7E52-0A4D.csv", lines(HEADER, *figures))
    project.land("usda/0F00AA11-77B2.csv", lines(HEADER, figure(2023, "IOWA", CORN_BUSHELS, "100,000")))
    recalls = [
        recall("001-2023", "Class I", ["Misbranding", "Unreported Allergens"], "1,000 pounds"),
        recall("001-2023", "Class I", ["Etiquetado"], "1,000 libras", "Spanish"),
        recall("001-2023-EXP", "Class I", ["Unreported Allergens"], "1,000 lbs"),
        recall("002-2023", "Class II", ["Import Violation"], "12 cases"),
        recall("003-2023", "Class III", [], "0 (zero) pounds"),
        recall("03012023-01", "Public Health Alert", [], ""),
    ]
    project.land("usda/recalls.json", json.dumps(recalls))
    project.land(
        "usda/recalls.csv",
        """
        start_date,id,reasons,risk_level,quantity_recovered,quantity_unit
        2021-05-01, 001-2021 ,"Mislabeling, Import Violation",Low,"2,500",Ibs
        2021-06-01,002-2021,,,,
        2021-07-01,pha-07012021-01,,,,
        2022-10-27,0222-2023,,High,,
        """,
    )
    project.attempts = project.build()
    return project


def test_only_final_survey_totals_are_kept_and_codes_are_null(usda):
    assert accounting(usda, "usda_crops") == (29, 24, 1, 4, 0)
    assert_table(usda, "silver.usda_crops", "value | value_code \n - | D", state_name="UTAH")


def test_the_nation_is_preferred_and_a_sum_of_states_is_partial(usda):
    # Wheat: 45,000 bushels from the 1,000 acres that have a production. The mean of the states' yields is 65.
    expected = """
        crop         | year | unit | acres_harvested | production | yield_per_acre | is_partial | top_state
        CORN         | 2022 | BU   | -               | 160000     | -              | no         | IA
        CORN         | 2023 | BU   | 1250            | 200000     | 160            | no         | IA
        WHEAT        | 2022 | BU   | -               | 30000      | -              | yes        | KS
        WHEAT        | 2023 | BU   | 1050            | 45000      | 45             | yes        | KS
        STRAWBERRIES | 2023 | CWT  | -               | 200        | -              | no         | FL
        STRAWBERRIES | 2023 | TONS | -               | 12         | -              | yes        | FL
    """
    assert_table(usda, "gold.usda_crop_summary", expected)


def test_a_change_compares_like_with_like(usda):
    expected = """
        crop  | production_change_pct | suppressed_states
        CORN  | 25                    | 1
        WHEAT | -                     | 0
    """
    assert_table(usda, "gold.usda_crop_summary", expected, year=2023, unit="BU")


def test_states_are_ranked_without_other_states(usda):
    expected = """
        state        | yield_per_acre | national_share_pct | production_rank | yield_rank | production_change_pct
        IA           | 201            | 50                 | 1               | 2          | 25
        OH           | 210            | 10.5               | 2               | 1          | -
        UT           | -              | -                  | -               | -          | -
        OTHER STATES | -              | 25                 | -               | -          | -
    """
    assert_table(usda, "gold.usda_state_agriculture", expected, crop="CORN", year=2023)


def test_an_unlisted_commodity_and_states_above_the_nation_warn(usda):
    assert failed_checks(usda.attempts["silver.usda_crop_figures"]) == {"every_commodity_is_a_crop": 1}
    assert failed_checks(usda.attempts["gold.usda_crop_summary"]) == {"states_within_the_nation": 1}


def test_recalls_leave_out_alerts_and_count_repeated_pounds_once(usda):
    expected = """
        year | recall_class | recalls | year_share_pct | top_reason           | pounds_recovered | severity_index
        2023 | I            | 2       | 50             | Unreported Allergens | 1000             | 6
        2023 | II           | 1       | 25             | Import Violation     | -                | 2
        2023 | III          | 1       | 25             | -                    | 0                | 1
        2021 | II           | 1       | 50             | Import Violation     | 2500             | 2
        2021 | Unclassified | 1       | 50             | -                    | -                | -
    """
    assert_table(usda, "gold.usda_food_safety_dashboard", expected)


def test_the_summary_is_null_where_a_file_does_not_reach(usda):
    expected = """
        year | acres_harvested | leading_crop | is_partial | recalls | class_1_share_pct
        2021 | -               | -            | -          | 2       | 0
        2022 | -               | -            | -          | -       | -
        2023 | 2300            | CORN         | yes        | 4       | 50
    """
    assert_table(usda, "gold.usda_executive_summary", expected)
