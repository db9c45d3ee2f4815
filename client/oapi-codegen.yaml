package: client
output: client.gen.go
generate:
  models: true
  client: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [USD]
  prefer-skip-optional-pointer: true
  overlay:
    path: overlay.yaml
