# As the bundled project, these three variables default to places under .medallion/ in the current folder.
timezone: America/New_York
lake: ${MEDALLION_LAKE:-lake}
hash_key_file: ${MEDALLION_HASH_KEY_FILE:-.medallion/hash.key}
connections:
  landing:
    type: files
    url: ${MEDALLION_LANDING:-landing}
triggers: ["0 6,14,22 * * *", hourly]
