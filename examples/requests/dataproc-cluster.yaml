# A Spark cluster with spot secondary workers, which Google deletes after an idle hour.
name: nightly-etl
kind: dataprocCluster
locations: [us-central1]
duration: 12h
spec:
  config:
    masterConfig: {machineTypeUri: n2-standard-4}
    workerConfig: {numInstances: 2, machineTypeUri: n2-standard-8}
    secondaryWorkerConfig: {numInstances: 4, preemptibility: SPOT}
    lifecycleConfig: {idleDeleteTtl: 3600s}
