"""Rewrites the calls that the embedded engine gets wrong into forms that both engines compute as Spark defines them."""

import re

from medallion_assets.catalog.sql_text import Formulas

_CALLS = Formulas()
_CALLS.add("weekday(day)", "pmod(dayofweek(day) + 5, 7)")


def portable(sql: str) -> str:
    """A query or an expression with the same meaning on Spark, and that meaning on Sail too."""
    return _CALLS.expand(sql) if re.search("weekday", sql, re.IGNORECASE) else sql
