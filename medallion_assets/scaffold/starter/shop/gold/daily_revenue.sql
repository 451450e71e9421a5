with orders as (
    -- A left join keeps the orders of guests.
    select o.order_date, coalesce(c.region, 'Unknown') as region, o.amount
    from silver.orders as o
    left join silver.customers as c on c.customer_id = o.customer_id
)

select order_date, region, count(*) as orders, sum(amount) as revenue
from orders
group by order_date, region
