# Schedules, business days and times without an offset are in this zone.
timezone: UTC
lake: ${MEDALLION_LAKE:-lake}
connections:
  landing:
    type: files
    url: ${MEDALLION_LANDING:-landing}
