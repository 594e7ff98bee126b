# So that `run` never preempts its own pods. They evict nothing to get a node.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: stowage-run
value: 1000000000
preemptionPolicy: Never
