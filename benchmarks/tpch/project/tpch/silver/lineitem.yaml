description: One row per order line. A later delivery corrects an earlier one.
source: {connection: landing, path: "lineitem/*.csv"}
load: merge
key: [l_orderkey, l_linenumber]
columns:
  l_orderkey: bigint
  l_partkey: bigint
  l_suppkey: bigint
  l_linenumber: int
  l_quantity: {type: "decimal(15,2)", required: true}
  l_extendedprice: {type: "decimal(15,2)", required: true}
  l_discount: "decimal(15,2)"
  l_tax: "decimal(15,2)"
  l_returnflag: string
  l_linestatus: string
  l_shipdate: {type: date, required: true}
  l_commitdate: date
  l_receiptdate: date
  l_shipinstruct: string
  l_shipmode: string
  l_comment: string
rules:
  quantity_positive: l_quantity > 0
