# A spot TPU VM that Berth asks for again whenever Google preempts it, until it
# has run for four hours in all.
name: sweep
kind: tpuNode
locations: [us-*]
duration: 4h
onLoss: requeue
reclaimable: true
spec:
  acceleratorType: v6e-8
  runtimeVersion: v2-alpha-tpuv6e
  schedulingConfig: {spot: true}
