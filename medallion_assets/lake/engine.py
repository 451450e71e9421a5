"""What the layers ask of an engine: read files, stage a frame, publish a change."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from medallion_assets.errors import MedallionError
from medallion_assets.lake.lake import Lake
from medallion_assets.lake.layout import Split, files_holding
from medallion_assets.lake.snapshot import FileSet, Snapshot
from medallion_assets.lake.sql import quoted
from medallion_assets.records import TableState

SessionFactory = Callable[[dict[str, str]], SparkSession]
"""Opens a session with the given Spark settings. In a Dagster run, this is dagster-pyspark's resource."""

_FILE_NUMBER = "_file_number"
FORBIDDEN_IN_NAMES = " ,;{}()\n\t="


@dataclass(frozen=True)
class Append:
    rows: FileSet


@dataclass(frozen=True)
class Overwrite:
    """The only change that can alter a table's columns."""

    rows: FileSet


@dataclass(frozen=True)
class Replace:
    """Remove every row whose `columns` match a row of `keys`, null matching null, and add `rows`."""

    rows: FileSet
    keys: FileSet
    columns: Sequence[str]


Change = Append | Overwrite | Replace


def open_session(settings: dict[str, str]) -> SparkSession:
    builder = SparkSession.Builder()
    for key, value in settings.items():
        builder = builder.config(key, value)
    return builder.getOrCreate()


def _nullable(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([pa.field(field.name, _nullable(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(pa.field("element", _nullable(kind.value_type)))
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _nullable(kind.item_type))
    return kind


class Engine(ABC):
    """Starts on first use, so that a run with nothing to do never pays for it."""

    def __init__(self, lake: Lake, sessions: SessionFactory = open_session) -> None:
        self.lake = lake
        self._sessions = sessions

    @cached_property
    def spark(self) -> SparkSession:
        spark = self._start()
        # Sail converts wrongly in any other zone, so local times are always explicit.
        spark.conf.set("spark.sql.session.timeZone", "UTC")
        return spark

    @abstractmethod
    def _start(self) -> SparkSession: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def publish(self, name: str, base: Snapshot | None, change: Change, state: TableState) -> Snapshot:
        """One commit directly on top of `base`, or WriteConflict. The staged files are used up."""

    def uri(self, path: str) -> str:
        return self.lake.store.uri(path)

    def read(self, data: FileSet) -> DataFrame:
        """Exactly these files, which pins the version. A column that a file lacks reads as null."""
        schema = from_arrow_schema(data.schema)
        if not data.files:
            return self.spark.createDataFrame([], schema)
        frame = self.spark.read.schema(schema).parquet(*(self.uri(file.path) for file in data.files))
        return frame.selectExpr(*map(quoted, data.schema.names))

    def stage(self, frame: DataFrame, folder: str, split: Split | None = None) -> FileSet:
        """Compute a frame into files. What is audited and then published is these files, never a second computation."""
        try:
            fields = to_arrow_schema(frame.schema, timezone="UTC")
        except TypeError as error:
            raise MedallionError(f"a column has a type that Delta cannot store: {error}") from None
        schema = pa.schema([pa.field(field.name, _nullable(field.type)) for field in fields])
        if split and split.edges:
            writer = frame.selectExpr("*", f"{split.sql} as {_FILE_NUMBER}").write.partitionBy(_FILE_NUMBER)
        else:
            writer = frame.write
        writer.option("compression", "snappy").parquet(self.uri(folder))
        return self.lake.staged_files(folder, schema)

    def touched(self, base: Snapshot, change: Replace) -> FileSet:
        return files_holding(self.lake.store, base, change.keys, change.columns)

    def surviving(self, data: FileSet, change: Replace) -> DataFrame:
        """The rows of `data` that the change leaves in place."""
        old = self.read(data).alias("old")
        keys = self.read(change.keys).selectExpr(*(f"{quoted(c)} as _key_{i}" for i, c in enumerate(change.columns)))
        matches = [old[quoted(c)].eqNullSafe(keys[f"_key_{i}"]) for i, c in enumerate(change.columns)]
        return old.join(keys, matches, "left_anti")

    def after(self, base: Snapshot | None, change: Change) -> DataFrame:
        """The whole table as it would be, for checks to read before it is published."""
        added = self.read(change.rows)
        if base is None or isinstance(change, Overwrite):
            return added
        if isinstance(change, Append):
            return self.read(base.data).unionByName(added)
        touched = self.touched(base, change)
        untouched = self.read(base.data.without(touched.files))
        return untouched.unionByName(self.surviving(touched, change)).unionByName(added)
