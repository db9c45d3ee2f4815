package: wire
output: wire.gen.go
generate:
  models: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [USD]
  prefer-skip-optional-pointer: true
