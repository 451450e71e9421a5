select
    o_orderdate,
    o_orderpriority,
    count(*) as lines,
    sum(l_extendedprice * (1 - l_discount)) as revenue
from silver.orders
join silver.lineitem on l_orderkey = o_orderkey
group by o_orderdate, o_orderpriority
