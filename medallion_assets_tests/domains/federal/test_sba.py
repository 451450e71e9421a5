"""Loan cohorts, from a few rows worked by hand."""

import pytest

from medallion_assets_tests.domains.federal.agencies import accounting, federal, lines
from medallion_assets_tests.domains.worked_examples import assert_table, failed_checks

FOIA = (
    "borrname,borrstreet,bankname,grossapproval,sbaguaranteedapproval,approvalfy,naicscode,projectstate,loanstatus,"
    "grosschargeoffamount,jobssupported"
)
PPP = "LoanAmount,City,State,NAICSCode,JobsReported,DateApproved,Lender"


def loan(bank, dollars, status, year=2021, naics="311811", charged_off=0, jobs=""):
    outcome = f"{status},{charged_off},{jobs}"
    return f"Private Person,12 Hidden Lane,{bank},{dollars},{dollars * 0.75},{year},{naics},NE,{outcome}"


@pytest.fixture(scope="module")
def sba(tmp_path_factory, pytestconfig):
    project = federal(tmp_path_factory.mktemp("sba"), pytestconfig, "sba")
    project.land("sba/foia-7a-fy2020-present-asof-240630.csv", lines(FOIA, loan("Old", 5, "EXEMPT", year=2020)))
    loans = [
        *[loan("Big", 10_000, "P I F", jobs=1)] * 27,
        *[loan("Big", 10_000, "CHGOFF", naics="332710", charged_off=5_000, jobs=1)] * 3,
        loan("Big", 70_000, "CANCLD", jobs=50),
        loan("Big", 30_000, "COMMIT", jobs=50),
        loan("Small", 100_000, "EXEMPT", naics="445110"),
        loan("Tied", 100_000, "CHGOFF", naics="459110", charged_off=35_000),
    ]
    project.land("sba/foia-7a-fy2020-present-asof-240930.csv", lines(FOIA, *loans))
    earlier = [loan("", 900, "CANCLD", 2012, ""), loan("Outdated", 5, "COMMIT")]
    project.land("sba/FOIA - 7(a) (FY2010-FY2019) asof 240930.csv", lines(FOIA, *earlier))
    project.land("sba/foia-504-fy2010-present-asof-240930.csv", lines(FOIA, loan("Not 7(a)", 5, "PIF")))
    project.land(
        "sba/SBAcase.csv",
        """
        Name,State,Bank,NAICS,ApprovalFY,CreateJob,RetainedJob,MIS_Status,ChgOffPrinGr,GrAppv,SBA_Appv
        ,CA,West,531210,2005,1,2,P I F,0,"$500,000.00",250000
        ,CA,West,531210,2012,1,2,P I F,0,40000,20000
        """,
    )
    project.land("sba/ppp_hi_july.csv", lines(PPP, "999,Hilo,HI,722511,9,04/05/2020,Bank"))
    hawaii = ["100.5,Hilo,HI,722511,2,04/05/2020,Bank"] * 2 + ["50,Hilo,HI,722511,,04/06/2020,Bank"]
    project.land("sba/ppp_hi_august.csv", lines(PPP, *hawaii))
    nebraska = ["10,Omaha,NE,,,05/04/2020,Bank"] * 2 + ["7,Hilo,HI,,,05/04/2020,Bank"]
    project.land("sba/PPP Data up to 150k - NE.csv", lines(PPP, *nebraska))
    project.attempts = project.build()
    return project


def test_a_snapshot_replaces_only_its_own_period_and_identical_loans_stay(sba):
    assert accounting(sba, "sba_loans") == (39, 38, 1, 0, 0)
    expected = """
        fiscal_year | state | naics_sector | approved_loans | approved_dollars | funded_loans | funded_dollars
        2005        | CA    | 53           | 1              | 500000           | 1            | 500000
        2012        | NE    | Unknown      | 1              | 900              | 0            | 0
        2021        | NE    | 31-33        | 32             | 400000           | 30           | 300000
        2021        | NE    | 44-45        | 2              | 200000           | 2            | 200000
    """
    assert_table(sba, "gold.sba_loan_portfolio", expected)


def test_a_year_in_two_files_is_counted_once_with_a_warning(sba):
    assert failed_checks(sba.attempts["silver.sba_loan_cohorts"]) == {"every_loan_is_counted": 2}


def test_rates_leave_out_unfunded_and_open_loans(sba):
    expected = """
        naics_sector | guaranteed_pct | mean_loan_dollars | charge_off_pct | default_pct | resolved_pct
        31-33        | 75             | 10000             | 5              | 10          | 100
        44-45        | 75             | 100000            | 17.5           | 100         | 50
        Unknown      | -              | -                 | -              | -           | -
    """
    assert_table(sba, "gold.sba_loan_portfolio", expected, state="NE")


def test_jobs_are_those_of_funded_loans_that_state_them(sba):
    expected = """
        fiscal_year | funded_dollars | jobs_supported | jobs_per_million_dollars
        2005        | 500000         | 3              | 6
        2012        | 0              | -              | -
        2021        | 500000         | 30             | 100
    """
    assert_table(sba, "gold.sba_economic_impact", expected)


def test_a_lender_is_compared_with_its_cohort_from_30_loans(sba):
    expected = """
        lender | market_share_pct | volume_rank | charge_off_pct | cohort_charge_off_pct | charge_off_ratio
        Big    | 60               | 1           | 5              | 10                    | 0.5
        Small  | 20               | 2           | 0              | 10                    | -
        Tied   | 20               | 2           | 35             | 10                    | -
    """
    assert_table(sba, "gold.sba_lender_scorecard", expected, fiscal_year=2021)


def test_ppp_takes_the_latest_file_of_each_state(sba):
    expected = """
        month_start | state | naics_sector | loans | loan_dollars | jobs_reported
        2020-04-01  | HI    | 72           | 3     | 251          | 4
        2020-05-01  | HI    | Unknown      | 1     | 7            | -
        2020-05-01  | NE    | Unknown      | 2     | 20           | -
    """
    assert_table(sba, "gold.sba_ppp_summary", expected)


def test_borrowers_do_not_reach_the_lake(sba):
    stored = str([sba.records(f"{layer}.sba_loans") for layer in ("bronze", "silver")])
    assert "Big" in stored
    assert "Private Person" not in stored and "Hidden Lane" not in stored
