# Turns on every part of the chart, for `make check-deploy`.
image: {repository: registry.example/berth, tag: v1.0.0, pullSecrets: [{name: registry}]}
settings: {BERTH_RATE_LIMIT: 1000000, BERTH_MIGRATE: false, BERTH_WATCH_INTERVAL: 1m}
serviceAccount: {google: berth@example.iam.gserviceaccount.com}
cloudSqlProxy: {instance: "example:us-central1:berth", privateIp: true}
service: {annotations: {cloud.google.com/neg: '{"ingress": true}'}}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
podAnnotations: {example.com/team: platform}
nodeSelector: {iam.gke.io/gke-metadata-server-enabled: "true"}
tolerations: [{key: platform, operator: Exists}]
