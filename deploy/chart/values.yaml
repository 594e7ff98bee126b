image:
  # Required, such as registry.example.com/stowage.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The CronJob. It only reports until `apply` is true.
rebalance:
  enabled: true
  apply: false
  # Install the admission policy that steers replacements. The cluster must serve MutatingAdmissionPolicy.
  steeringPolicy: false
  schedule: "17 * * * *"
  suspend: false
  activeDeadlineSeconds: 3000
  # Flags of `stowage rebalance`, as in a --config file.
  settings:
    usage: metrics
    max-moves: 50
    headroom: 10
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 2Gi}

# The near-line scheduler.
run:
  enabled: false
  # One holds the Lease, and the others stand by.
  replicas: 2
  # Flags of `stowage run`, as in a --config file.
  settings:
    usage: metrics
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 4Gi}

# For the pods of both.
podAnnotations: {}
# By default `run` has a class of its own, so that it never preempts its own pods.
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
