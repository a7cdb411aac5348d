# A base for `inventoryctl sync`. An overlay gives it your image and fills the Secret,
# as docs/postgres.md shows. PostgreSQL is not part of it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs: {app.kubernetes.io/name: inventory-sync}
    includeSelectors: true

resources:
  - deployment.yaml
  - service.yaml

secretGenerator:
  # The name gets a hash, so that a new URL or token restarts the pod.
  - name: inventory-sync
    literals: [postgres-url=, token=]
