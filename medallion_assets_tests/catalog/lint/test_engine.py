from medallion_assets_tests.catalog.declarations import findings, with_feeds


def test_known_wrong_answers_are_reported_on_the_embedded_engine_only(project):
    with_feeds(project, orders="derive: {day: weekday(order_date)}")
    project.gold("model", "", "select price % 10 as a, dayofweek(order_date) as b,\n price % 1 as c from silver.orders")
    project.environment = {"MEDALLION_ENGINE": "embedded"}
    assert findings(project) == [
        ("model.sql", 2, "warning", "engine-difference"),
        ("orders.yaml", 10, "warning", "engine-difference"),
    ]
    project.environment = {"MEDALLION_ENGINE": "spark"}
    assert findings(project) == []
