staff:
  target: local
  outputs:
    local:
      type: duckdb
      path: peer.duckdb
