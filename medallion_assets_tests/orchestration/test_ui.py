"""`medallion ui`, driven in a real browser."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from medallion_assets_tests.browser import chromium

PATIENCE_SECONDS = 120


@contextmanager
def ui_page(folder, log):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "medallion_assets.cli", "ui", "--port", str(port)]
    with chromium() as browser, log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True)
        try:
            give_up_at = time.monotonic() + PATIENCE_SECONDS
            while "Serving dagster-webserver" not in log.read_text():
                assert process.poll() is None and time.monotonic() < give_up_at, log.read_text()[-5000:]
                time.sleep(0.5)
            time.sleep(1)
            page = browser.new_page(base_url=f"http://127.0.0.1:{port}", viewport={"width": 1500, "height": 950})
            page.set_default_timeout(PATIENCE_SECONDS * 1000)
            page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
            page.add_init_script("localStorage.setItem('communityNux', '1')")
            yield page
        finally:
            browser.close()
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.browser
def test_a_domain_is_materialized_from_the_ui(project, tmp_path):
    project.settings("automation: {enabled: false}")
    project.feed("sales", "load: append\ncolumns: {note: string, amount: int}")
    project.gold(
        "total",
        "description: All sales.\nchecks: [{not_null: total}]",
        "select max(note) as note, sum(amount) as total from silver.sales",
    )
    project.land("sales/1.csv", "note,amount\n<b>x</b>,5\n,7\n")
    with ui_page(project.root, tmp_path / "ui.log") as page:
        page.goto("/asset-groups")
        page.get_by_role("button", name=re.compile("Materialize all")).click()
        page.get_by_text(re.compile("Launched run")).first.wait_for()
        page.goto("/runs")
        page.get_by_text("Success", exact=True).first.wait_for()
        assert project.rows("gold.total") == [("<b>x</b>", 12)]

        page.goto("/assets/gold/total")
        page.get_by_text("All sales.").first.wait_for()
        page.get_by_text("delta_version").first.wait_for()
        page.goto("/assets/gold/total?view=checks")
        page.get_by_text("not_null_total").first.wait_for()

        page.get_by_role("button", name="Materialize").first.click(modifiers=["Shift"])
        page.get_by_text("full_refresh").first.wait_for()
        page.get_by_text("No errors").wait_for()
        page.get_by_role("dialog").get_by_role("button", name="Materialize").click()
        page.wait_for_url(re.compile("/runs/"))
        page.get_by_text("Success", exact=True).first.wait_for()
