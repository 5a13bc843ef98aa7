#!/bin/sh
# Creates the namespace unless it is there, and waits until it can be used. It runs at every start.
set -eu

ensure_namespace() {
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 168h
}

# Temporal opens its port before it takes calls, and takes some seconds to notice a new namespace.
for _ in $(seq 60); do
  if ensure_namespace && temporal workflow count --namespace "$TEMPORAL_NAMESPACE"; then exit 0; fi
  sleep 2
done
echo "The namespace $TEMPORAL_NAMESPACE is not ready. See: docker compose logs temporal" >&2
exit 1
