package: api
output: routes.gen.go
generate:
  chi-server: true
additional-imports:
  - package: github.com/berth/berth/internal/wire
    alias: .
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [USD]
  prefer-skip-optional-pointer: true
