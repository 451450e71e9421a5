select
    l_returnflag,
    l_linestatus,
    sum(quantity) as sum_qty,
    sum(base_price) as sum_base_price,
    sum(discounted_price) as sum_disc_price,
    sum(charge) as sum_charge,
    cast(sum(quantity) as double) / sum(lines) as avg_qty,
    cast(sum(base_price) as double) / sum(lines) as avg_price,
    cast(sum(discount) as double) / sum(lines) as avg_disc,
    sum(lines) as count_order
from gold.daily_shipments
where l_shipdate <= date '1998-09-02'
group by l_returnflag, l_linestatus
