"""Builds a project on a chosen engine. A process can hold one kind of session, so the other gets a process of its own."""

import json
import math
import os
import subprocess
import sys
from datetime import date

from medallion_assets_tests.support import REPOSITORY, Project

TODAY = date(2025, 3, 12)


def build_here(project, names):
    attempts = project.run(*names, processing_date=TODAY)
    return {name: [attempt.status, attempt.message] for name, attempt in attempts.items()}


def start_build(project, engine, *names):
    environment = os.environ | project.environment | {"MEDALLION_ENGINE": engine}
    command = [sys.executable, "-m", __name__, str(project.root), *names]
    return subprocess.Popen(command, cwd=REPOSITORY, env=environment, stdout=subprocess.PIPE, text=True)


def finish_build(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1])


def build_on(project, engine, *names, own_process=False):
    """Returns each table's status. Spark needs its `own_process` wherever its master, jars or stores are unusual."""
    if own_process or engine != os.environ.get("MEDALLION_ENGINE", "embedded"):
        outcomes = finish_build(start_build(project, engine, *names))
    else:
        outcomes = build_here(project, names)
    problems = {
        name: text for name, (status, text) in outcomes.items() if status not in ("built", "unchanged", "absent")
    }
    assert not problems, "\n".join(f"{engine}: {name}: {text}" for name, text in problems.items())
    return {name: status for name, (status, _) in outcomes.items()}


def differences(left, right):
    """How two tables differ, in any row order: floats by more than 1e-9, anything else at all."""
    if left.schema != right.schema:
        return [f"columns {set(map(str, left.schema)) ^ set(map(str, right.schema)) or 'in another order'}"]
    if left.num_rows != right.num_rows:
        return [f"{left.num_rows} rows against {right.num_rows}"]
    found = {}
    for ours, theirs in zip(_ordered(left), _ordered(right), strict=True):
        for column, value in ours.items():
            if not _is_equal(value, theirs[column]):
                found.setdefault(column, f"{column}: {value!r} against {theirs[column]!r}")
    return list(found.values())


def _ordered(table):
    floats = [field.name for field in table.schema if str(field.type) in ("float", "double")]
    exact = [name for name in table.column_names if name not in floats]
    return sorted(
        table.to_pylist(), key=lambda row: ([repr(row[c]) for c in exact], [round(row[c] or 0.0, 6) for c in floats])
    )


def _is_equal(ours, theirs):
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9) or (math.isnan(ours) and math.isnan(theirs))
    return ours == theirs


if __name__ == "__main__":
    print(json.dumps(build_here(Project(sys.argv[1]), sys.argv[2:])))
