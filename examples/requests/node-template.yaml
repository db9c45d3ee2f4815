# A sole-tenant node template. It holds no capacity; the groups that use it do.
name: licensed
kind: nodeTemplate
locations: [us-central1]
spec:
  nodeType: n2-node-80-640
  nodeAffinityLabels: {licence: windows}
