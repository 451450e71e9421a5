"""SQL for which the embedded engine gives another answer than Spark, without an error."""

from collections.abc import Iterator

from sqlglot import exp

from medallion_assets.catalog import sql_text
from medallion_assets.catalog.lineage import parse_expanded
from medallion_assets.catalog.linking import check_expressions, feed_expressions
from medallion_assets.catalog.lint.finding import Finding, in_sql, in_yaml
from medallion_assets.catalog.resolution import line_of
from medallion_assets.catalog.tables import Catalog, ModelTable, SilverTable

RULE = "engine-difference"


def engine_differences(catalog: Catalog) -> Iterator[Finding]:
    if catalog.project.engine != "embedded":
        return
    for table in catalog.tables.values():
        if isinstance(table, ModelTable) and table.sql:
            for node, reason, fix in _hazards(sql_text.parse(table.sql)):
                yield Finding(RULE, in_sql(table, line_of(node)), reason, fix)
        expressions = [
            *(feed_expressions(table.spec) if isinstance(table, SilverTable) else []),
            *(
                (("checks", n), sql)
                for n, check in enumerate(table.checks.values())
                for sql in check_expressions(check)
            ),
        ]
        for keys, sql in expressions:
            for _, reason, fix in _hazards(parse_expanded(catalog, sql)):
                yield Finding(RULE, in_yaml(table.file, *keys), reason, fix)


def _hazards(tree: exp.Expr) -> Iterator[tuple[exp.Expr, str, str]]:
    for node in tree.find_all(exp.Func, exp.Mod):
        if isinstance(node, exp.Mod):
            if node.right.unnest().is_number and node.right.unnest().to_py() == 1:
                yield (
                    node,
                    "the embedded engine can take `x % 1` for 0 whatever x is.",
                    "Write `x - cast(x as bigint)`.",
                )
        elif (node.name if isinstance(node, exp.Anonymous) else node.key).lower() == "weekday":
            reason = "the embedded engine's `weekday` gives -1 for a Sunday, where Spark gives 6."
            yield node, reason, "Write `(dayofweek(day) + 5) % 7`."
