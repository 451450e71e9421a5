description: TPC-H query 1.
grain: [l_returnflag, l_linestatus]
checks:
  - range: {column: avg_disc, min: 0, max: 1}
  - reconcile: {column: count_order, to: silver.lineitem, to_where: "l_shipdate <= date '1998-09-02'"}
