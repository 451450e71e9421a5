"""Paths and secrets written into files that are shared. A finding never repeats the secret."""

import re
from collections.abc import Iterator
from typing import Any

from medallion_assets.catalog.lint.finding import Finding, Place, in_yaml, models
from medallion_assets.catalog.tables import Catalog
from medallion_assets.catalog.yaml_file import Keys, YamlFile, read_text

_SECRET_NAME = r"(password|passwd|pwd|secret|token|credential|(account|access|api|private|hash)[._-]?key)"
_SECRET_KEY = re.compile(rf"(.*[._-])?{_SECRET_NAME}([._-]key|\.[\w.]+\.net)?", re.IGNORECASE)
_SECRET_IN_TEXT = re.compile(
    rf"://[^/\s:@]*:[^/\s@]+@|[?&;](sig|\w*{_SECRET_NAME})=[^&;\s]|\bAKIA[A-Z0-9]{{16}}\b", re.IGNORECASE
)
_SECRET_IN_CODE = re.compile(rf"""\b\w*{_SECRET_NAME}["']?\s*[=:]\s*["'][^"'\s]{{6,}}["']""", re.IGNORECASE)
_STORAGE = r"(?:s3a?|abfss?|az|wasbs?|gs|hdfs|file)://|dbfs:/|[A-Za-z]:\\+\w|~/"
_LOCATION = re.compile(rf"{_STORAGE}|/|\\\\|[A-Za-z]:/")
_LOCATION_IN_CODE = re.compile(
    rf"""["'`](?:{_STORAGE}|/(?:mnt|dbfs|lakehouse|Volumes|Users|data|opt|srv|var|tmp)/|/home/\w+/)"""
)
_VARIABLE = re.compile(r"\$\{\w+(?::-([^}]*))?\}")
_LOOPBACK = re.compile(r"\w+://(localhost|127\.0\.0\.1)\b")


def hard_coded_values(catalog: Catalog) -> Iterator[Finding]:
    yield from _in_settings(catalog.file)
    domain_files = {table.file.path.parent.parent / "domain.yaml" for table in catalog.tables.values()}
    files = [*{table.file for table in catalog.tables.values()}, *(YamlFile(p) for p in domain_files if p.is_file())]
    for file in files:
        for keys, text in _texts(file.content):
            is_parameter = keys[0] == "parameters" and _SECRET_KEY.fullmatch(str(keys[-1]))
            if _holds_a_secret(text) or (is_parameter and _written(text)):
                yield _secret(in_yaml(file, *keys))
            elif (keys[-1] == "path" and _LOCATION.match(text)) or _LOCATION_IN_CODE.search(text):
                yield _path(in_yaml(file, *keys), "Put the location in a connection, and keep this relative to it.")
    for table in models(catalog):
        if table.code_path:
            for number, line in enumerate(read_text(table.code_path).splitlines(), 1):
                # In SQL, `token = 'abcdef'` is a comparison.
                if _SECRET_IN_TEXT.search(line) or (not table.sql and _SECRET_IN_CODE.search(line)):
                    yield _secret((table.code_path, number))
                elif _LOCATION_IN_CODE.search(line) and not line.lstrip().startswith(("#", "--")):
                    yield _path((table.code_path, number), "Declare the files as a feed, and read its silver table.")


def _in_settings(file: YamlFile) -> Iterator[Finding]:
    values = list(_texts(file.content))
    overridden = {keys[2:] for keys, _ in values if keys[0] == "environments"}
    for keys, text in values:
        setting = keys[2:] if keys[0] == "environments" and len(keys) > 2 else keys
        is_secret = _SECRET_KEY.fullmatch(str(keys[-1])) or (setting[0] == "alerts" and not _LOOPBACK.match(text))
        is_location = setting == ("lake",) or (setting[0], setting[-1]) == ("connections", "url")
        if _holds_a_secret(text) or (is_secret and _written(text)):
            yield _secret(in_yaml(file, *keys))
        elif is_location and setting == keys and keys not in overridden and "${" not in text and _LOCATION.match(text):
            fix = "Use a relative path, write it as ${NAME:-default}, or set it under `environments`."
            yield _path(in_yaml(file, *keys), fix)


def _written(text: str) -> bool:
    """Whether the value stands in the file, be it as a variable's default."""
    variables = _VARIABLE.findall(text)
    return any(variables) if variables else text.lower() not in ("", "true", "false")


def _holds_a_secret(text: str) -> bool:
    return bool(_SECRET_IN_TEXT.search(_VARIABLE.sub(lambda variable: variable[1] or " ", text)))


def _texts(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*keys, key))
    elif value is not None:
        yield keys, str(value)


def _secret(place: Place) -> Finding:
    reason = "a secret is written here, where everyone with the repository can read it."
    fix = "Read it from the environment (${NAME} in YAML, with no default), and change the secret."
    return Finding("hard-coded-secret", place, reason, fix, is_error=True)


def _path(place: Place, fix: str) -> Finding:
    return Finding("hard-coded-path", place, "this location ties the project to one machine or environment.", fix)
