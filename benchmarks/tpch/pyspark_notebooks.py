"""A first load as a team would write it in notebooks: PySpark and delta-spark, tuned for one machine."""

import os
import sys
from pathlib import Path

from delta import configure_spark_with_delta_pip
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

from benchmarks.tpch.job import FEEDS, GOLD, column_types, validity


def session() -> SparkSession:
    builder = SparkSession.Builder().master("local[*]")
    for key, value in {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
        "spark.databricks.delta.snapshotPartitions": "2",
    }.items():
        builder = builder.config(key, value)
    return configure_spark_with_delta_pip(builder).getOrCreate()


def main(landing: Path, lake: Path) -> None:
    spark = session()

    def save(frame, layer: str, name: str):
        frame.write.format("delta").mode("append").save(str(lake / layer / name))
        return spark.read.format("delta").load(str(lake / layer / name))

    for feed, declared in FEEDS.items():
        files = spark.read.csv(str(landing / feed), header=True)
        bronze = save(
            files.select("*", F.current_timestamp().alias("loaded_at"), "_metadata.file_name"), "bronze", feed
        )
        typed = bronze.select(
            *(F.col(c).try_cast(kind).alias(c) for c, kind in column_types(feed).items()), "file_name"
        )
        newest_first = Window.partitionBy(*declared["key"]).orderBy(F.desc("file_name"))
        silver = typed.where(validity(feed)).withColumn("place", F.row_number().over(newest_first)).where("place = 1")
        save(silver.drop("place", "file_name"), "silver", feed).createOrReplaceTempView(feed)
    for name, query in GOLD.items():
        save(spark.sql(query), "gold", name).createOrReplaceTempView(name)

    lines, price = spark.sql("select count(*), sum(l_extendedprice) from lineitem").collect()[0]
    assert spark.sql("select sum(base_price) from daily_shipments").collect()[0][0] == price
    assert spark.sql("select sum(lines) from daily_revenue").collect()[0][0] == lines
    spark.stop()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
