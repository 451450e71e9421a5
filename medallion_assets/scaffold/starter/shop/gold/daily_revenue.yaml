description: What was ordered each day in each region.
grain: [order_date, region]
refresh: daily
sla: 4h
checks:
  - reconcile: {column: revenue, to: silver.orders.amount}
kpis:
  Revenue: sum(revenue)
chart: {title: Revenue per region, kind: bar, x: region, y: sum(revenue)}
