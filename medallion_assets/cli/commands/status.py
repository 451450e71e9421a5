from datetime import timedelta

import click

from medallion_assets.cli.moments import at_option, parse_moment
from medallion_assets.cli.project import current_catalog, project_option
from medallion_assets.control.wording import clock, counted
from medallion_assets.lake.lake import Lake
from medallion_assets.reporting.status import project_status

_LONG_UNWATCHED = timedelta(hours=1)
_MOST_WAITS_SHOWN = 5


@click.command()
@at_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@project_option
def command(at: str | None, as_json: bool) -> None:
    """Show what is late or failing, and who owns it. Exits with 1 if anything is."""
    catalog = current_catalog()
    status = project_status(catalog, Lake.of(catalog), parse_moment(catalog, at))
    if as_json:
        click.echo(status.model_dump_json(indent=2))
    else:
        click.echo(f"{'Healthy' if status.healthy else 'UNHEALTHY'} at {clock(catalog, status.at)}")
        click.echo(
            f"{counted(status.tables, 'table')}, {status.active} active, {status.built_today} built today, "
            f"{status.failed_today} failed today, {status.breached_today} breached today"
        )
        for problem in status.problems:
            click.echo(f"\n{problem.kind}: {problem.table} ({problem.owner or 'no owner'})\n  {problem.message}")
        for wait in status.waiting[:_MOST_WAITS_SHOWN]:
            click.echo(f"\nwaiting: {wait.table} ({wait.owner or 'no owner'})\n  {' '.join(wait.reasons)}")
        if more := status.waiting[_MOST_WAITS_SHOWN:]:
            click.echo(f"\nAlso waiting: {', '.join(wait.table for wait in more)}")
        if status.unsent_alerts:
            click.echo(f"\n{counted(status.unsent_alerts, 'alert')} could not be sent yet: check the alert URLs.")
        if at is None and status.watched_at and status.at - status.watched_at > _LONG_UNWATCHED:
            click.echo(f"\nNo daemon has looked at the deadlines since {clock(catalog, status.watched_at)}.")
    click.get_current_context().exit(0 if status.healthy else 1)
