apiVersion: apps/v1
kind: Deployment
metadata:
  name: inventory-sync
spec:
  # Two may run at once, so the new pod starts before the old one stops.
  replicas: 1
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      # Every variable that starts with INVENTORY_ could be taken for a flag.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sync
          image: inventoryd
          command: [inventoryctl]
          args:
            - sync
            - --addr=inventoryd:50051
            - --metrics-listen=:9090
          env:
            - name: INVENTORY_POSTGRES
              valueFrom:
                secretKeyRef: {name: inventory-sync, key: postgres-url}
            - name: INVENTORY_TOKEN
              valueFrom:
                secretKeyRef: {name: inventory-sync, key: token}
          ports:
            - {name: metrics, containerPort: 9090}
          # It waits out an outage by itself, and its metrics must be scraped meanwhile.
          livenessProbe:
            httpGet: {port: metrics, path: /metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
