# This is only for Prometheus to find the pod.
apiVersion: v1
kind: Service
metadata:
  name: inventory-sync
spec:
  clusterIP: None
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
