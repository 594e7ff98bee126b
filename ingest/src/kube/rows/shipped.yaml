# Workload kinds that need no code. docs/kinds.md describes the format, which `--kinds` takes too.

- kind: RayService
  group: ray.io
  like: {kind: RayCluster, spec: $spec.rayClusterConfig}

- kind: RayCronJob
  group: ray.io
  like: {kind: RayJob, spec: $spec.jobTemplate}

- kind: ScheduledSparkApplication
  group: sparkoperator.k8s.io
  nameLabel: sparkoperator.k8s.io/scheduled-app-name
  like: {kind: SparkApplication, spec: $spec.template}

- kind: CronWorkflow
  group: argoproj.io
  nameLabel: workflows.argoproj.io/cron-workflow
  like: {kind: Workflow, spec: $spec.workflowSpec}

- kind: AppWrapper
  group: workload.codeflare.dev
  nameLabel: workload.codeflare.dev/appwrapper
  wraps: $spec.components.template

- kind: Cluster
  group: postgresql.cnpg.io
  nameLabel: cnpg.io/cluster
  pods:
    - replicas: $spec.instances | 1
      template:
        - metadata: {labels: {cnpg.io/podRole: instance}}
          spec:
            containers: [{name: postgres, image: $spec.imageName, resources: $spec.resources}]
            nodeSelector: $spec.affinity.nodeSelector
            tolerations: $spec.affinity.tolerations
            topologySpreadConstraints: $spec.topologySpreadConstraints
            priorityClassName: $spec.priorityClassName
            schedulerName: $spec.schedulerName
            affinity:
              nodeAffinity: $spec.affinity.nodeAffinity
              podAffinity: $spec.affinity.additionalPodAffinity
              podAntiAffinity: $spec.affinity.additionalPodAntiAffinity
        - when: $spec.affinity.podAntiAffinityType = required
          unless: $spec.affinity.enablePodAntiAffinity = false
          spec:
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - topologyKey: $spec.affinity.topologyKey | kubernetes.io/hostname
                    labelSelector: {matchLabels: {cnpg.io/cluster: $metadata.name, cnpg.io/podRole: instance}}
      claims:
        - spec:
            storageClassName: $spec.storage.storageClass | $spec.storage.pvcTemplate.storageClassName
            resources: {requests: {storage: $spec.storage.size | $spec.storage.pvcTemplate.resources.requests.storage}}
        - spec:
            storageClassName: $spec.walStorage.storageClass | $spec.walStorage.pvcTemplate.storageClassName
            resources:
              requests: {storage: $spec.walStorage.size | $spec.walStorage.pvcTemplate.resources.requests.storage}
        - each: $spec.tablespaces
          spec: {storageClassName: $item.storage.storageClass, resources: {requests: {storage: $item.storage.size}}}
  unknown:
    - {when: $spec.plugins, say: its plugins may add sidecars}

- kind: Pooler
  group: postgresql.cnpg.io
  nameLabel: cnpg.io/poolerName
  pods:
    - replicas: $spec.instances | 1
      template: [{spec: {containers: [{name: pgbouncer}]}}, $spec.template]

- kind: Prometheus
  group: monitoring.coreos.com
  nameLabel: operator.prometheus.io/name
  pods:
    - replicas: $spec.replicas | 1
      times: $spec.shards
      template:
        - metadata: {labels: {app.kubernetes.io/name: prometheus, prometheus: $metadata.name}}
          spec:
            containers:
              - {name: prometheus, image: $spec.image, resources: $spec.resources}
              - &reloader {name: config-reloader, resources: {limits: {cpu: 10m, memory: 50Mi}}}
              - {when: $spec.thanos, name: thanos-sidecar, resources: $spec.thanos.resources}
        - &monitor
          metadata: $spec.podMetadata
          spec:
            containers: $spec.containers
            initContainers: $spec.initContainers
            nodeSelector: $spec.nodeSelector
            affinity: $spec.affinity
            tolerations: $spec.tolerations
            topologySpreadConstraints: $spec.topologySpreadConstraints
            priorityClassName: $spec.priorityClassName
            hostNetwork: $spec.hostNetwork
            volumes: $spec.volumes
      claims: &monitor-claims [$spec.storage.volumeClaimTemplate, $spec.storage.ephemeral.volumeClaimTemplate]
  unknown:
    - &unsized
      unless: $spec.resources.requests.cpu | $spec.resources.limits.cpu
      say: it states no CPU, and the size of its sidecars is up to its operator

- kind: PrometheusAgent
  group: monitoring.coreos.com
  nameLabel: operator.prometheus.io/name
  pods:
    - replicas: $spec.replicas | 1
      times: $spec.shards
      template:
        - metadata: {labels: {app.kubernetes.io/name: prometheus-agent}}
          spec: {containers: [{name: prometheus, image: $spec.image, resources: $spec.resources}, *reloader]}
        - *monitor
      claims: *monitor-claims
  unknown:
    - {when: $spec.mode = DaemonSet, say: it runs on every node but only one pod is planned}
    - *unsized

- kind: Alertmanager
  group: monitoring.coreos.com
  nameLabel: alertmanager
  pods:
    - replicas: $spec.replicas | 1
      template:
        - metadata: {labels: {app.kubernetes.io/name: alertmanager}}
          spec: {containers: [{name: alertmanager, resources: {requests: {memory: 200Mi}}}, *reloader]}
        - spec: {containers: [{name: alertmanager, image: $spec.image, resources: $spec.resources}]}
        - *monitor
      claims: *monitor-claims
  unknown: [*unsized]

- kind: ThanosRuler
  group: monitoring.coreos.com
  nameLabel: thanos-ruler
  pods:
    - replicas: $spec.replicas | 1
      template:
        - metadata: {labels: {app.kubernetes.io/name: thanos-ruler}}
          spec: {containers: [{name: thanos-ruler, resources: {requests: {memory: 200Mi}}}, *reloader]}
        - spec: {containers: [{name: thanos-ruler, image: $spec.image, resources: $spec.resources}]}
        - *monitor
      claims: *monitor-claims
  unknown: [*unsized]

- kind: Kafka
  group: kafka.strimzi.io
  nameLabel: strimzi.io/cluster
  pods:
    # Before node pools, a Kafka held its brokers and ZooKeeper itself.
    - role: kafka
      when: $spec.kafka.replicas
      unless: $children
      replicas: $spec.kafka.replicas
      template:
        - metadata: $spec.kafka.template.pod.metadata
          spec: $spec.kafka.template.pod
        - metadata: {labels: {strimzi.io/name: "${metadata.name}-kafka"}}
          spec: {containers: [{name: kafka, resources: $spec.kafka.resources}]}
      claims:
        - spec: {storageClassName: $spec.kafka.storage.class, resources: {requests: {storage: $spec.kafka.storage.size}}}
        - &jbod
          each: $spec.kafka.storage.volumes
          spec: {storageClassName: $item.class, resources: {requests: {storage: $item.size}}}
    - role: zookeeper
      when: $spec.zookeeper
      replicas: $spec.zookeeper.replicas
      template:
        - metadata: $spec.zookeeper.template.pod.metadata
          spec: $spec.zookeeper.template.pod
        - metadata: {labels: {strimzi.io/name: "${metadata.name}-zookeeper"}}
          spec: {containers: [{name: zookeeper, resources: $spec.zookeeper.resources}]}
      claims:
        - spec:
            storageClassName: $spec.zookeeper.storage.class
            resources: {requests: {storage: $spec.zookeeper.storage.size}}
    - role: entity-operator
      when: $spec.entityOperator.topicOperator | $spec.entityOperator.userOperator
      minor: true
      template:
        - spec: $spec.entityOperator.template.pod
        - spec:
            containers:
              - {name: topic-operator, resources: $spec.entityOperator.topicOperator.resources}
              - {name: user-operator, resources: $spec.entityOperator.userOperator.resources}
    - role: cruise-control
      when: $spec.cruiseControl
      minor: true
      template:
        - spec: $spec.cruiseControl.template.pod
        - spec: {containers: [{name: cruise-control, resources: $spec.cruiseControl.resources}]}
    - role: kafka-exporter
      when: $spec.kafkaExporter
      minor: true
      template:
        - spec: $spec.kafkaExporter.template.pod
        - spec: {containers: [{name: exporter, resources: $spec.kafkaExporter.resources}]}
  unknown:
    - {unless: $spec.kafka.replicas | $children, say: its KafkaNodePools are not in the input}

- kind: KafkaNodePool
  group: kafka.strimzi.io
  nameLabel: strimzi.io/pool-name
  parent: {kind: Kafka, name: "$metadata.labels[strimzi.io/cluster]"}
  pods:
    - replicas: $spec.replicas
      template:
        - metadata: $spec.template.pod.metadata | $parent.spec.kafka.template.pod.metadata
          spec: $spec.template.pod | $parent.spec.kafka.template.pod
        - metadata:
            labels:
              strimzi.io/cluster: $metadata.labels[strimzi.io/cluster]
              strimzi.io/name: ${metadata.labels[strimzi.io/cluster]}-kafka
          spec: {containers: [{name: kafka, resources: $spec.resources | $parent.spec.kafka.resources}]}
      claims:
        - spec: {storageClassName: $spec.storage.class, resources: {requests: {storage: $spec.storage.size}}}
        - {<<: *jbod, each: $spec.storage.volumes}

- kind: KafkaConnect
  group: kafka.strimzi.io
  nameLabel: strimzi.io/cluster
  pods:
    - replicas: $spec.replicas | 3
      template: &strimzi
        - {metadata: $spec.template.pod.metadata, spec: $spec.template.pod}
        - spec: {containers: [{resources: $spec.resources}]}
    - role: build
      when: $spec.build
      minor: true
      template:
        - spec: $spec.template.buildPod
        - spec: {containers: [{resources: $spec.build.resources}]}

- kind: KafkaMirrorMaker2
  group: kafka.strimzi.io
  nameLabel: strimzi.io/cluster
  pods: [{replicas: $spec.replicas | 3, template: *strimzi}]

- kind: KafkaBridge
  group: kafka.strimzi.io
  nameLabel: strimzi.io/cluster
  pods: [{replicas: $spec.replicas | 1, template: *strimzi}]
