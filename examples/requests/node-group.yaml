# Two nodes of node-template.yaml. It may be submitted while that is still being made.
name: licensed-hosts
kind: nodeGroup
locations: [us-central1-a]
spec:
  nodeTemplate: licensed
  size: 2
