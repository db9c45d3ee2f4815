# A 32-chip v5e slice for a working day, in whichever of two zones has it.
name: train-7b
kind: tpuQueuedResource
locations: [us-west4-a, us-central1-a]
duration: 8h
justification: Fine-tune the 7B model on the new captions.
labels: {experiment: captions}
spec:
  tpu:
    nodeSpec:
      - node:
          acceleratorType: v5litepod-32
          runtimeVersion: v2-alpha-tpuv5-lite
