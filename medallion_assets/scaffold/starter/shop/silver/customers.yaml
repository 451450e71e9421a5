description: One row per customer. Each file lists them all.
source: {connection: landing, path: "customers/*.csv"}
load: replace
key: [customer_id]
columns:
  customer_id: bigint
  name: string
  region: string
