select
    l_shipdate,
    l_returnflag,
    l_linestatus,
    count(*) as lines,
    sum(l_quantity) as quantity,
    sum(l_extendedprice) as base_price,
    sum(l_discount) as discount,
    sum(l_extendedprice * (1 - l_discount)) as discounted_price,
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as charge
from silver.lineitem
group by l_shipdate, l_returnflag, l_linestatus
