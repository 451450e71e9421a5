description: One row per order. A later delivery corrects an earlier one.
source: {connection: landing, path: "orders/*.csv"}
load: merge
key: [o_orderkey]
columns:
  o_orderkey: bigint
  o_custkey: bigint
  o_orderstatus: string
  o_totalprice: {type: "decimal(15,2)", required: true}
  o_orderdate: {type: date, required: true}
  o_orderpriority: string
  o_clerk: string
  o_shippriority: int
  o_comment: string
rules:
  price_not_negative: o_totalprice >= 0
