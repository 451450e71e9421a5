"""Punctuality and wildlife strikes, from a few rows worked by hand."""

import pytest

from medallion_assets_tests.domains.federal.agencies import accounting, federal, lines
from medallion_assets_tests.domains.worked_examples import assert_table, failed_checks

GOLD = "gold.dot_faa_analytics"


@pytest.fixture(scope="module")
def dot(tmp_path_factory, pytestconfig):
    project = federal(tmp_path_factory.mktemp("dot"), pytestconfig, "dot")
    project.land(
        "bts/Airline_Delay_Cause.csv",
        """
        year,month,carrier,airport,arr_flights,arr_del15,arr_cancelled,arr_diverted,arr_delay,carrier_delay,weather_delay,nas_delay,security_delay,late_aircraft_delay
        2024,1,AA,ATL,999,1,0,0,20,20,0,0,0,0
        2024,1,AA,HNL,50,5,0,5,100,90,0,0,0,0
        2024,1,DL,ATL,3,,3,0,0,0,0,0,0,0
        2024,1,ZZ,ATL,10,0,0,0,0,0,0,0,0,0
        2024,2,AA,ATL,10,0,0,0,0,0,0,0,0,0
        2024,1,UA,ATL,,,,,,,,,,
        2024,1,WN,ATL,10,8,8,0,200,200,0,0,0,0
        """,
    )
    project.land(
        "bts/airline_delay_causes (1).csv",
        lines(
            '"Month","Year","airport","carrier","arr_flights","arr_del15","arr_cancelled","arr_diverted"," arr_delay",'
            '" carrier_delay","weather_delay","nas_delay","security_delay","late_aircraft_delay",',
            "1,2024,ATL,AA,100.00,10.00,10.00,0.00,400.00,200.00,100.00,60.00,0.00,40.00,",
        ),
    )
    header = "FL_DATE,OP_UNIQUE_CARRIER,ORIGIN,DEST,CANCELLED,DIVERTED,DEP_DELAY,ARR_DELAY,CARRIER_DELAY\n"
    project.land("bts/T_ONTIME_REPORTING.csv", header + "3/1/2024 12:00:00 AM,AA,OMA,DEN,0.00,0.00,99.00,99.00,99\n")
    project.land(
        "bts/T_ONTIME_REPORTING (1).csv",
        header
        + "3/1/2024 12:00:00 AM,AA,OMA,DEN,0.00,0.00,14.00,14.00,\n" * 2
        + "3/1/2024 12:00:00 AM,AA,OMA,DEN,0.00,0.00,-3.00,15.00,15\n"
        + "3/2/2024 12:00:00 AM,AA,OMA,DEN,1.00,0.00,40.00,,\n"
        + "3/2/2024 12:00:00 AM,AA,OMA,DEN,0.00,1.00,15.00,,\n"
        + "1/2/2024 12:00:00 AM,AA,OMA,ATL,0.00,0.00,0.00,0.00,\n",
    )
    project.land("bts/T_ONTIME_REPORTING04.csv", "FL_DATE,OP_UNIQUE_CARRIER,DEST,CANCELLED\n2024-04-01,AA,DEN,0\n")
    project.land(
        "faa/STRIKE_REPORTS.csv",
        """
        INDEX_NR,INCIDENT_DATE,AIRPORT_ID,OPID,INDICATED_DAMAGE
        1,1/5/2024 0:00:00,KATL,AAL,TRUE
        2,1/6/2024 0:00:00,KATL,AAL,FALSE
        3,1/6/2024 0:00:00,PHNL,AAL,FALSE
        4,1/7/2024 0:00:00,KATL,MIL,TRUE
        """,
    )
    project.land(
        "faa/birdstrikes.csv",
        """
        Airport Name,Effect Amount of damage,Flight Date,Cost Total $
        EPPLEY,None,1990-01-08,0
        EPPLEY,None,1990-01-08,0
        EPPLEY,Minor,1990-02-08,1200
        EPPLEY,C,1990-03-08,300
        """,
    )
    project.attempts = project.build()
    return project


def test_on_time_is_a_share_of_all_scheduled_flights(dot):
    expected = """
        month_start | carrier | airport | flights | on_time_flights | on_time_pct | cancellation_pct
        2024-01-01  | AA      | ATL     | 100     | 80              | 80          | 10
        2024-01-01  | AA      | HNL     | 50      | 40              | 80          | 0
        2024-01-01  | DL      | ATL     | 3       | 0               | 0           | 100
        2024-01-01  | ZZ      | ATL     | 10      | 10              | 100         | 0
        2024-02-01  | AA      | ATL     | 10      | 10              | 100         | 0
    """
    assert_table(dot, GOLD, expected, basis="delay_cause")


def test_revised_empty_and_impossible_rows_are_accounted_for(dot):
    assert accounting(dot, "dot_faa") == (8, 5, 1, 1, 1)
    assert dot.rows("quarantine.dot_faa", "carrier", "_reason") == [("WN", "rule outcomes_within_flights failed")]


def test_causes_are_shares_of_their_sum_and_warn_where_they_miss_the_delay(dot):
    expected = """
        airport | minutes_per_delayed_flight | carrier_share_pct | weather_share_pct | nas_share_pct
        ATL     | 40                         | 50                | 25                | 15
        HNL     | 20                         | 100               | 0                 | 0
    """
    assert_table(dot, GOLD, expected, carrier="AA", on_time_pct=80)
    assert failed_checks(dot.attempts[GOLD]) == {"causes_add_up": 1}


def test_flights_stand_in_only_with_arrival_delays_and_no_monthly_row(dot):
    expected = """
        month_start | flights | delayed_flights | diverted_flights | on_time_pct | carrier_minutes | nas_minutes
        2024-03-01  | 5       | 1               | 1                | 40          | 15              | -
    """
    assert_table(dot, GOLD, expected, basis="flights")


def test_departures_keep_identical_flights_and_do_not_guess_missing_delays(dot):
    expected = """
        month_start | origin  | flights | cancelled_flights | delayed_departures | on_time_departure_pct
        2024-01-01  | OMA     | 1       | 0                 | 0                  | 100
        2024-03-01  | OMA     | 5       | 1                 | 1                  | 60
        2024-04-01  | Unknown | 1       | 0                 | -                  | -
    """
    assert_table(dot, "gold.dot_departure_performance", expected)


def test_strikes_are_zero_only_where_one_would_have_been_found(dot):
    expected = """
        month_start | carrier | airport | wildlife_strikes | damaging_wildlife_strikes
        2024-01-01  | AA      | ATL     | 2                | 1
        2024-01-01  | AA      | HNL     | 1                | 0
        2024-01-01  | DL      | ATL     | 0                | 0
        2024-01-01  | ZZ      | ATL     | -                | -
        2024-02-01  | AA      | ATL     | -                | -
    """
    assert_table(dot, GOLD, expected, basis="delay_cause")


def test_the_word_none_is_a_damage_level(dot):
    expected = """
        year | strikes | assessed_strikes | damaging_strikes | damaging_pct | reported_cost
        1990 | 4       | 3                | 1                | 33.3333      | 1500
    """
    assert_table(dot, "gold.dot_wildlife_strikes", expected)
