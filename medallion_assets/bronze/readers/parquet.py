"""Reads Parquet with its types."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from medallion_assets.bronze.readers.columns import Columns, Declared
from medallion_assets.bronze.readers.delivery import BLOCK_BYTES, Delivery, UnreadableFile


def read_parquet(delivery: Delivery) -> Iterator[pa.RecordBatch]:
    if delivery.packing:
        stream = pa.BufferReader(delivery.in_memory(delivery.blocks()))
    else:
        stream = delivery.filesystem.open_input_file(delivery.path)
    with stream:
        if not stream.size():
            return
        try:
            yield from _batches(stream, delivery)
        except (pa.ArrowException, OSError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UnreadableFile(f"it is not a complete Parquet file ({cause}): have it sent again") from None


def _batches(stream: pa.NativeFile, delivery: Delivery) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(stream, buffer_size=BLOCK_BYTES // 8, pre_buffer=False, page_checksum_verification=True)
    schema, declared = file.schema_arrow, Declared.of(delivery.feed)
    delivery.check_columns(len(schema))
    if not declared.among(schema.names):
        raise UnreadableFile(f"it has none of the declared columns ({declared}): give its spellings with `from`")
    columns = Columns(schema.names, declared)
    if not file.metadata.num_rows:
        yield columns.batch([pa.nulls(0, field.type) for field in schema])
    for batch in file.iter_batches():
        yield columns.batch(batch.columns)
