"""Population health and its suppression, from groups of patients whose counts are plain to see."""

import pytest

from medallion_assets_tests.domains.worked_examples import assert_table, bundled, failed_checks, land, rewrite

GOLD, COUNTS = "gold.tribal_health_360", "silver.tribal_health_counts"


def seen(group, count, unit, day="2025-06-01", age=30, kind="Outpatient", codes="I10", a1c=""):
    return [f"MRN-{group}-{n}, {unit}, {day}, {age}, {kind}, {codes}, {a1c}" for n in range(count)]


ENCOUNTERS = [
    # 20, 40, 50 and 25 patients by age band, of whom 0, 4, 15 and 11 have diabetes.
    *seen("child", 20, "Large", age=17, kind="emergency"),
    *seen("adult", 36, "Large", age=18, codes="O24.4;ZE11"),
    *seen("adult_dm", 4, "Large", age=44, codes="I10;e10.9"),
    *seen("middle", 35, "Large", age=45, a1c=11),
    *seen("middle_dm", 15, "Large", "2025-01-01", age=64, codes="E119", a1c=7),
    *seen("middle_dm", 15, "Large", "2025-02-01", age=64, a1c=9.1),
    *seen("middle_dm", 15, "Large", "2025-03-01", age=64),
    *seen("elder", 14, "Large", age=65),
    *seen("elder_dm", 11, "Large", "2025-01-01", age=90, codes="E13 I10", a1c=12),
    *seen("elder_dm", 11, "Large", "2025-09-30", age=90, a1c=9),
    *seen("ten", 10, "Ten"),
    *seen("eleven", 11, "Eleven"),
    *seen("few", 10, "Few cases", kind="EMERGENCY", codes="E11"),
    *seen("rest", 40, "Few cases"),
    *seen("most", 20, "Remainder", kind="EMERGENCY", codes="E11", a1c=10),
    *seen("others", 3, "Remainder"),
    *seen("poor", 20, "Mostly poor", codes="E11", a1c=10),
    *seen("controlled", 3, "Mostly poor", codes="E11", a1c=6),
    # Twelve are last seen in fiscal 2022. Thirteen move within fiscal 2023, which begins on 1 October.
    *seen("gone", 12, "Old", "2022-09-30", codes="E11", a1c=10),
    *seen("moved", 13, "Old", "2022-09-30"),
    *seen("moved", 13, "Old", "2022-10-01"),
    *seen("moved", 13, "New", "2023-01-01"),
]


def with_encounters(root):
    project = bundled(root, "health")
    header = "encounter_id, patient_id, service_unit, date, age, encounter_type, diagnosis_codes, a1c"
    land(project, "health/tribal_health", "\n".join([header, *(f"{n}, {row}" for n, row in enumerate(ENCOUNTERS))]))
    return project


@pytest.fixture(scope="module")
def health(tmp_path_factory):
    project = with_encounters(tmp_path_factory.mktemp("health"))
    project.build()
    return project


def test_counts_of_1_to_10_and_their_remainders_are_withheld(health):
    expected = """
        service_unit|active_patients|encounters|emergency_visits|diabetes_patients|poor_control_patients|is_suppressed
        Large       | 135 | 176 | 20 | 30 | 15 | no
        Ten         | -   | -   | 0  | 0  | 0  | yes
        Eleven      | 11  | 11  | 0  | 0  | 0  | no
        Few cases   | 50  | 50  | -  | -  | 0  | yes
        Remainder   | 23  | 23  | -  | -  | -  | yes
        Mostly poor | 23  | 23  | 0  | 23 | -  | yes
        New         | 13  | 0   | 0  | 0  | 0  | no
    """
    assert_table(health, GOLD, expected, federal_fiscal_year=2025)


def test_rates_are_shown_only_with_their_counts(health):
    # 0.3938 x 4/40 + 0.2221 x 15/50 + 0.1264 x 11/25 = 0.161626
    expected = """
        service_unit|emergency_visits_per_1000|diabetes_prevalence|poor_control_pct|age_adjusted_prevalence|disparity_ratio
        Large       | 148.14815 | 0.22222 | 50 | 0.1616 | 1.616
        Ten         | -         | -       | -  | -      | -
        Eleven      | 0         | 0       | -  | -      | -
        Few cases   | -         | -       | -  | -      | -
        Remainder   | -         | -       | -  | -      | -
        Mostly poor | 0         | 1       | -  | -      | -
        New         | 0         | 0       | -  | -      | -
    """
    assert_table(health, GOLD, expected, federal_fiscal_year=2025)


def test_patients_stay_active_for_three_years_in_their_latest_unit(health):
    columns = "federal_fiscal_year | active_patients | encounters | diabetes_patients | poor_control_patients"
    old = "2022 | 25 | 25 | 12 | 12 \n 2023 | 12 | 0 | 12 | 0 \n 2024 | 12 | 0 | 12 | 0"
    new = "2023 | 13 | 26 | 0 | 0 \n 2024 | 13 | 0 | 0 | 0 \n 2025 | 13 | 0 | 0 | 0"
    assert_table(health, GOLD, f"{columns}\n{old}", service_unit="Old")
    assert_table(health, GOLD, f"{columns}\n{new}", service_unit="New")


def test_no_table_holds_a_patient_id(health):
    for table in ("bronze.tribal_health", "silver.tribal_health", COUNTS, GOLD):
        assert "MRN-" not in str(health.records(table))


def test_a_small_cell_that_slips_through_blocks_the_table(tmp_path):
    project = with_encounters(tmp_path)
    rewrite(project, "health/gold/tribal_health_360.sql", "emergency_visits > 0 and", "false and")
    attempt = project.run()[GOLD]
    assert attempt.status == "blocked" and failed_checks(attempt) == {"no_small_cell_remains": 2}
