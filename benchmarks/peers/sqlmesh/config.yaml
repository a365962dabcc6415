gateways:
  local:
    connection:
      type: duckdb
      database: peer.duckdb
default_gateway: local
disable_anonymized_analytics: true
model_defaults:
  dialect: duckdb
