overlay: 1.0.0
info:
  title: Optional parameters are pointers, so that the client sends only those that are set
  version: "1"
actions:
  - target: $..parameters[?(@.in == 'query' || @.in == 'header')]
    update:
      x-go-type-skip-optional-pointer: false
