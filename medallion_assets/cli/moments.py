"""The `--at` option, and times in JSON."""

from datetime import UTC, datetime

import click

from medallion_assets.catalog import Catalog
from medallion_assets.errors import UsageError

at_option = click.option(
    "--at",
    metavar="TIME",
    help="A past or future time, such as 2026-03-02T07:00. Without an offset it is in the project's time zone.",
)


def parse_moment(catalog: Catalog, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"`--at {text}` is not a time: write it as 2026-03-02T07:00 or 2026-03-02T12:00Z.") from None
    if not 2000 <= moment.year < 2200:
        raise UsageError(f"`--at {text}` is out of range: give a year from 2000 to 2199.")
    return (moment if moment.tzinfo else moment.replace(tzinfo=catalog.timezone)).astimezone(UTC)


def iso(catalog: Catalog, moment: datetime | None) -> str | None:
    return moment.astimezone(catalog.timezone).isoformat() if moment else None
