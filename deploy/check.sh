#!/usr/bin/env bash
# Checks the deployment files without a container engine, a cluster or a cloud.
# Name some of the checks to run only those. One whose tools are missing is skipped.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'kill -KILL $(jobs -p) 2>/dev/null || true; wait 2>/dev/null; rm -rf "$scratch"' EXIT
skipped=()

needs() {
  for tool; do
    command -v "$tool" >/dev/null || { skipped+=("$check (no $tool)"); return 1; }
  done
}

check_image() {
  local build
  build=$(sed -n 's/^RUN \(.*go build.*\)/\1/p' Dockerfile)
  TARGETOS=$(go env GOOS) TARGETARCH=$(go env GOARCH) sh -c "$build"
  go version -m bin/image/server | grep CGO_ENABLED=0
  env -i bin/image/server --version
  env -i bin/image/berth --version
}

check_compose() {
  needs docker-compose || return 0
  BERTH_ADMIN_TOKEN=token POSTGRES_PASSWORD=password docker-compose -f deploy/compose.yaml config --quiet
}

chart=deploy/helm/berth
everything=--values=$chart/ci/everything-values.yaml
least=--set=image.repository=registry.example/berth,image.tag=v1.0.0

check_chart() {
  needs helm || return 0
  helm lint --strict --quiet $chart $least
  helm lint --strict --quiet $chart $everything
}

# A real API server validates every field, and holds the pods to the restricted standard.
check_kubernetes() {
  needs helm kubectl kube-apiserver etcd openssl || return 0
  local port=$((20000 + RANDOM % 10000)) token values
  token=$(openssl rand -hex 16)
  openssl genrsa -out "$scratch/key" 2048 2>/dev/null
  echo "$token,check,check,system:masters" >"$scratch/tokens"
  (cd "$scratch" && exec etcd --unsafe-no-fsync --listen-client-urls unix://etcd:0 --advertise-client-urls unix://etcd:0 \
    --listen-peer-urls unix://peer:0) >"$scratch/etcd.log" 2>&1 &
  kube-apiserver --etcd-servers "unix://$scratch/etcd:0" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port $port \
    --endpoint-reconciler-type none --cert-dir "$scratch" --token-auth-file "$scratch/tokens" --authorization-mode RBAC \
    --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer check --service-account-key-file "$scratch/key" \
    --service-account-signing-key-file "$scratch/key" >"$scratch/apiserver.log" 2>&1 &
  local kubectl=(kubectl --kubeconfig /dev/null --cache-dir "$scratch/cache" --server "https://127.0.0.1:$port"
    --certificate-authority "$scratch/apiserver.crt" --token "$token" --warnings-as-errors) deadline=$((SECONDS + 180))
  until grep -qs 'Serving securely' "$scratch/apiserver.log" && "${kubectl[@]}" get --raw /readyz >/dev/null 2>&1; do
    ((SECONDS < deadline)) && kill -0 $! || { tail "$scratch"/*.log; return 1; }
    sleep 1
  done
  # The Prometheus Operator's schema is not at hand, so the ServiceMonitor's spec goes unchecked.
  "${kubectl[@]}" create -f - <<YAML
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: v1
kind: Namespace
metadata: {name: berth, labels: {pod-security.kubernetes.io/warn: restricted}}
YAML
  "${kubectl[@]}" wait --for condition=Established crd/servicemonitors.monitoring.coreos.com
  for values in $least $everything; do
    helm template berth $chart "$values" | "${kubectl[@]}" apply --namespace berth --server-side --validate=strict -f -
  done
}

check_terraform() {
  needs terraform || return 0
  export CHECKPOINT_DISABLE=1
  # conda-forge keeps providers beside the program. This check never downloads one.
  local module plugins
  plugins=$(dirname "$(command -v terraform)")/../plugins
  [[ -d $plugins ]] || { skipped+=("$check (no providers beside terraform; install conda-forge's terraform-provider-google)"); return 0; }
  terraform fmt -check -diff -recursive deploy/terraform
  cp -R deploy/terraform "$scratch"
  for module in "$scratch"/terraform/*/; do
    terraform -chdir="$module" init -backend=false -plugin-dir="$plugins" >/dev/null
    terraform -chdir="$module" validate -no-color
  done
}

check_alerts() {
  needs promtool || return 0
  promtool check rules deploy/monitoring/alerts.yaml
  promtool test rules deploy/monitoring/alerts_test.yaml
}

(($#)) || set -- image compose chart kubernetes terraform alerts
for check; do
  echo "-- $check"
  "check_$check"
done
((${#skipped[@]} == 0)) || printf 'SKIPPED: %s\n' "${skipped[@]}"
