lake: ${MEDALLION_LAKE}
connections:
  landing: {type: files, url: "${MEDALLION_LANDING}", settle: 0s}
spark:
  config: {spark.driver.memory: 4g}
