# Put the instances under instances/. Each shard writes results-INDEX.csv beside that folder.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: stowage-bench
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 5Gi}
