version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: internal/store/queries
    gen:
      go:
        package: db
        out: internal/store/db
        sql_package: pgx/v5
        omit_unused_structs: true
        query_parameter_limit: 3
        overrides:
          - { db_type: timestamptz, go_type: time.Time }
          - { db_type: timestamptz, nullable: true, go_type: { type: time.Time, pointer: true } }
          - { db_type: pg_catalog.numeric, go_type: github.com/shopspring/decimal.Decimal }
