# The Dagster instance for production. Copy it to $DAGSTER_HOME for the webserver, the daemon and `medallion run`.
telemetry:
  enabled: false

storage:
  postgres:
    postgres_db:
      # SQLAlchemy 2.1 would pick psycopg 3, on which Dagster's event log fails.
      scheme: postgresql+psycopg2
      hostname: {env: DAGSTER_PG_HOST}
      port: {env: DAGSTER_PG_PORT}
      db_name: {env: DAGSTER_PG_DATABASE}
      username: {env: DAGSTER_PG_USER}
      password: {env: DAGSTER_PG_PASSWORD}

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    # Each run holds its own engine, so this limit decides the memory that the machine needs.
    max_concurrent_runs: 2
    dequeue_interval_seconds: 2

# Frees the queue of runs that never start, never stop, or ignore a cancellation.
run_monitoring:
  enabled: true
  poll_interval_seconds: 60
  start_timeout_seconds: 600
  cancel_timeout_seconds: 300
  max_runtime_seconds: 21600

sensors:
  use_threads: true
  num_workers: 4

schedules:
  use_threads: true
  num_workers: 4

retention:
  schedule:
    purge_after_days: 90
  sensor:
    purge_after_days:
      skipped: 7
      failure: 90
      success: 90
