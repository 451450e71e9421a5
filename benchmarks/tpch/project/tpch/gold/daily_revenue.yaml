description: Revenue per order date and priority.
grain: [o_orderdate, o_orderpriority]
incremental:
  period: o_orderdate
  follows:
    silver.orders: o_orderdate
    silver.lineitem: {period: o_orderdate, via: silver.orders, using: {l_orderkey: o_orderkey}}
checks:
  - range: {column: revenue, min: 0}
  - reconcile: {column: lines, to: silver.lineitem}
