"""Earthquakes, streamflow and parks, from a few rows worked by hand."""

from datetime import date

import pytest

from medallion_assets_tests.domains.federal.agencies import accounting, federal, lines
from medallion_assets_tests.domains.worked_examples import assert_table


def site(number, series, flows):
    header = f"agency_cd\tsite_no\tdatetime\t{series}_00060_00003\t{series}_00060_00003_cd"
    days = [f"USGS\t{number}\t{day}\t{flow}\tA" for day, flow in flows.items()]
    return lines("#", f"# Data provided for site {number}", header, "5s\t15s\t20d\t14n\t10s", *days)


def visits(park, year, monthly):
    return [f"{park},{park} NP,{year},{month},{count}" for month, count in enumerate(monthly, start=1)]


@pytest.fixture(scope="module")
def doi(tmp_path_factory, pytestconfig):
    project = federal(tmp_path_factory.mktemp("doi"), pytestconfig, "doi")
    project.land(
        "usgs/query.csv",
        """
        time,latitude,longitude,depth,mag,id,updated,type
        2020-01-01T02:00:00.000Z,-0.5,-122.1,10,4.0,a,2020-02-01T00:00:00.000Z,earthquake
        2020-06-01T00:00:00.000Z,-0.1,-122.9,-2,-0.4,b,2020-06-01T00:00:00.000Z,earthquake
        2020-06-01T00:00:00.000Z,36.0,140.0,30,6.0,c,2020-06-01T00:00:00.000Z,earthquake
        2020-06-01T00:00:00.000Z,36.0,140.0,0,2.0,d,2020-07-01T00:00:00.000Z,quarry blast
        """,
    )
    project.land(
        "usgs/all_month.csv",
        """
        time,latitude,longitude,depth,mag,id,updated,type
        2020-01-01T02:00:00.000Z,-0.5,-122.1,10,5.5,a,2020-01-01T03:00:00.000Z,earthquake
        2020-06-01T00:00:00.000Z,36.0,140.0,0,2.0,d,2020-06-01T00:00:00.000Z,earthquake
        """,
    )
    rising = {f"{2010 + n}-05-01": 10 * n for n in range(1, 11)}
    dry = {f"{2010 + n}-08-01": 0 for n in range(1, 11)}
    tidal = {"2020-01-01": 300, "2020-01-02": "Ice", "2020-01-03": -100, "2020-02-01": "Eqp"}
    project.land("usgs/dv", site("0100", 5707, rising | dry) + site("0200", 149, tidal))
    heights = site("0200", 150, {"2020-01-01": 4.2}).replace("_00060_", "_00065_")
    project.land("usgs/dv (1)", heights)
    parks = [
        *visits("AAAA", 2019, [10] * 12),
        *visits("AAAA", 2020, [10] * 10 + [25, 25]),
        *visits("BBBB", 2019, [10] * 11),
        *visits("BBBB", 2020, [150] + [0] * 11),
        *visits("CCCC", 2018, [1] * 12),
        *visits("CCCC", 2020, [0] * 12),
    ]
    project.land("nps/use.csv", lines("Unit Code,Park Name,Year,Month,Recreation Visits", *parks))
    project.build()
    return project


def test_the_latest_update_wins_even_if_it_withdraws_the_earthquake(doi):
    assert accounting(doi, "doi_earthquakes") == (6, 4, 2, 0, 0)
    expected = """
        cell_latitude | cell_longitude | year | events | events_m4 | events_m6 | max_magnitude | median_depth_km
        -1            | -123           | 2020 | 2      | 1         | 0         | 4             | 4
        36            | 140            | 2020 | 1      | 1         | 1         | 6             | 30
    """
    assert_table(doi, "gold.doi_seismic_risk", expected)
    energies = [joules for (joules,) in doi.rows("gold.doi_seismic_risk", "energy_joules")]
    assert energies == pytest.approx([10**10.8 + 10**4.2, 10**13.8], rel=1e-9)


def test_words_are_missing_days_and_tidal_flow_is_negative(doi):
    expected = """
        month_start | valid_days | mean_flow_cfs | min_flow_cfs | volume_acre_feet | flow_percentile | flow_class
        2020-01-01  | 2          | 100           | -100         | 396.694          | -               | -
        2020-02-01  | 0          | -             | -            | -                | -               | -
    """
    assert_table(doi, "gold.doi_water_resources", expected, site_no="0200")


def test_a_month_is_placed_among_the_same_month_of_other_years(doi):
    rows = doi.rows("gold.doi_water_resources", "month_start", "flow_percentile", "flow_class")
    may = [(percentile, name) for month, percentile, name in rows if month.month == 5]
    assert may == [
        (5, "much below normal"),
        (15, "below normal"),
        *((percentile, "normal") for percentile in (25, 35, 45, 55, 65, 75)),
        (85, "above normal"),
        (95, "much above normal"),
    ]
    assert (date(2020, 8, 1), 50, "normal") in rows


def test_growth_needs_two_complete_consecutive_years(doi):
    expected = """
        unit_code | visits | months_reported | peak_month | peak_month_share_pct | visits_rank | growth_pct
        AAAA      | 150    | 12              | 11         | 16.6667              | 1           | 25
        BBBB      | 150    | 12              | 1          | 100                  | 1           | -
        CCCC      | 0      | 12              | -          | -                    | 3           | -
    """
    assert_table(doi, "gold.doi_park_performance", expected, year=2020)


def test_the_dashboard_is_null_where_a_file_does_not_reach(doi):
    columns = "year", "earthquakes_m4", "max_magnitude", "low_flow_pct", "park_visits"
    rows = doi.rows("gold.doi_natural_resources_dashboard", *columns)
    assert (rows[0], rows[-1]) == ((2011, None, None, 50, None), (2020, 2, 6, 0, 300))
