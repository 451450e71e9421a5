import gzip
import io
import zipfile
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medallion_assets.bronze.readers import UnreadableFile
from medallion_assets_tests.bronze.readers.reading import CLEAN, read_batches

FILE = b"id,name,amount\n1,Ann,10.50\n2,Bo,7\n"


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def parquet(table):
    content = io.BytesIO()
    pq.write_table(table, content)
    return content.getvalue()


def test_the_name_or_the_setting_gives_the_format(read):
    assert read(FILE, "A.TXT") == read(FILE, "a.dat", format="csv") == CLEAN
    assert "`format`" in read.refusal(FILE, "a.dat")


def test_gzip(read):
    assert read(gzip.compress(FILE[:20]) + gzip.compress(FILE[20:]), "a.CSV.GZ") == CLEAN
    assert read(gzip.compress(b""), "a.csv.gz") == []


def test_a_zip_of_one_data_file(read):
    beside = {"readme.html": "<p>", "ReadMe.txt": "Hello", "__MACOSX/._a.csv": "?", "terms.pdf": "%"}
    assert read(zipped({"data/a.csv": FILE} | beside), "a.zip") == CLEAN
    assert "2 data files" in read.refusal(zipped({"a.csv": FILE, "b.csv": FILE}), "a.zip")


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (gzip.compress(FILE)[:-4], "a.csv.gz", "gzip"),
        (gzip.compress(FILE)[:-15], "a.csv.gz", "gzip"),
        (FILE, "a.csv.gz", "gzip"),
        (zipped({"a.csv": FILE})[:-30], "a.zip", "zip"),
        (b"PK", "a.zip", "zip"),
        (parquet(pa.table({"id": [1]}))[:-9], "a.parquet", "Parquet"),
        (FILE, "a.xlsx", "xlsx"),
        (zipped({"a.csv": FILE}), "a.xlsx", "xlsx"),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_refused(read, content, name, cause):
    assert f"not a complete {cause}" in read.refusal(content, name)


def test_the_unpacked_size_is_limited(read):
    limits = {"unpacked_bytes": len(FILE) - 1}
    assert "`limits.unpacked_bytes`" in read.refusal(gzip.compress(FILE), "a.csv.gz", limits=limits)
    assert "`limits.unpacked_bytes`" in read.refusal(zipped({"a.csv": FILE}), "a.zip", limits=limits)
    assert read(gzip.compress(FILE), "a.csv.gz", limits={"unpacked_bytes": len(FILE)}) == CLEAN


def test_a_file_that_vanished_is_unreadable(tmp_path):
    with pytest.raises(UnreadableFile, match="could not be read"):
        read_batches(tmp_path / "gone.csv")


def test_parquet_keeps_its_types(read):
    table = pa.table({"id ": [1], "amount": [Decimal("10.50")]})
    assert read(parquet(table), "a.parquet") == [{"id": 1, "amount": Decimal("10.50")}]
    assert read(gzip.compress(parquet(table)), "a.parquet.gz") == [{"id": 1, "amount": Decimal("10.50")}]
    [empty] = read.batches(parquet(table.slice(0, 0)), "a.parquet")
    assert empty.schema == pa.schema({"id": pa.int64(), "amount": pa.decimal128(4, 2)})


def test_parquet_refusals(read):
    assert "`from`" in read.refusal(parquet(pa.table({"other": [1]})), "a.parquet")
    assert "limits.columns" in read.refusal(
        parquet(pa.table({"id": [1], "b": [2]})), "a.parquet", limits={"columns": 1}
    )
