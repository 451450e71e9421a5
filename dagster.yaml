telemetry:
  enabled: false

# Each run holds its own engine, so few run at once. The queue serves lower `priority` first.
concurrency:
  runs:
    max_concurrent_runs: 2

run_queue:
  dequeue_interval_seconds: 2

retention:
  sensor:
    purge_after_days:
      skipped: 7
