"""The declarations as they are on disk now.

A run reads them afresh. If sensors kept those of the last reload, the two would disagree on what is up to date.
"""

import threading
from pathlib import Path

from medallion_assets.catalog import Catalog, load_catalog
from medallion_assets.errors import MedallionError


class LiveCatalog:
    def __init__(self, loaded: Catalog) -> None:
        self.loaded = loaded
        """What Dagster's definitions were built from."""
        self._catalog, self._error = loaded, ""
        self._folders = {table.file.path.parent.parent for table in loaded.tables.values()}
        self._signature = self._files()
        self._lock = threading.Lock()

    def current(self) -> tuple[Catalog, str]:
        """The last declarations that loaded, and the error in newer ones, if any."""
        with self._lock:
            if (signature := self._files()) != self._signature:
                self._signature = signature
                try:
                    self._catalog, self._error = load_catalog(self.loaded.root), ""
                except MedallionError as error:
                    self._error = str(error)
            return self._catalog, self._error

    def _files(self) -> dict[Path, tuple[int, int]]:
        paths = [self.loaded.file.path]
        for folder in self._folders:
            paths += [
                *folder.glob("domain.y*ml"),
                *(p for d in ("silver", "gold", "steps") for p in folder.glob(f"{d}/*")),
            ]
        found = {}
        for path in (path for path in paths if path.suffix in (".yaml", ".yml", ".sql", ".py")):
            try:
                status = path.stat()
            except FileNotFoundError:
                continue
            found[path] = (status.st_mtime_ns, status.st_size)
        return found
