# The fields that the writer of version 1 kept of each kind. A key alone stands for all that it holds.
CSIDriver.storage.k8s.io: {spec: {storageCapacity}}
CSINode.storage.k8s.io: {spec: {drivers: {allocatable, name}}}
CSIStorageCapacity.storage.k8s.io: {capacity, maximumVolumeSize, nodeTopology, storageClassName}
ClusterTrainingRuntime.trainer.kubeflow.org: &ClusterTrainingRuntime {spec: {mlPolicy: {numNodes},
  podGroupPolicy, template: &template3 {spec: &spec3 {replicatedJobs: {name, replicas,
  template: &template2 {metadata: &metadata {annotations: &annotations {'*/exclusive-topology',
  alibabacloud.com/gpu-card-model, alibabacloud.com/gpu-count, alibabacloud.com/gpu-index,
  alibabacloud.com/gpu-milli, cluster-autoscaler.kubernetes.io/safe-to-evict,
  cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes, descheduler.alpha.kubernetes.io/evict,
  descheduler.alpha.kubernetes.io/prefer-no-eviction, gpu-fraction, gpu-fraction-num-devices, gpu-memory,
  hami.io/vgpu-devices-allocated, internal.yunikorn.apache.org/placeholder, karpenter.sh/do-not-disrupt,
  karpenter.sh/do-not-evict, kubernetes.io/config.mirror, 'kueue.x-k8s.io/job-min*', 'kueue.x-k8s.io/pod*',
  kueue.x-k8s.io/pod-group-name, nvidia.com/nouse-gputype, nvidia.com/nouse-gpuuuid, nvidia.com/use-gputype,
  nvidia.com/use-gpuuuid, pod-group-name, pod-group.scheduling.sigs.k8s.io, scheduling.k8s.io/group-name,
  scheduling.volcano.sh/group-name, scheduling.x-k8s.io/pod-group, stowage/node, volcano.sh/task-spec,
  yunikorn.apache.org/app-id, yunikorn.apache.org/placeholder, yunikorn.apache.org/queue,
  yunikorn.apache.org/task-group-name, yunikorn.apache.org/task-groups}, deletionTimestamp, generateName,
  labels, ownerReferences: {controller, kind, name}, uid}, spec: &spec2 {completions, parallelism,
  template: &template {metadata: {annotations: *annotations, labels}, spec: &spec {activeDeadlineSeconds,
  affinity, containers: &containers {image, name, ports: {containerPort, hostIP, hostPort, protocol},
  resources, restartPolicy}, hostNetwork, initContainers: *containers, nodeName, nodeSelector, overhead,
  preemptionPolicy, priority, priorityClassName, resourceClaims, resources, runtimeClassName, schedulingGates,
  schedulingGroup, tolerations, topologySpreadConstraints, volumes: &volumes {awsElasticBlockStore, azureDisk,
  cinder, emptyDir: {medium},
  ephemeral: {volumeClaimTemplate: &volumeClaimTemplate {metadata: &metadata2 {annotations: {pv.kubernetes.io/bind-completed,
  storageclass.beta.kubernetes.io/is-default-class, storageclass.kubernetes.io/is-default-class,
  volume.beta.kubernetes.io/storage-class, volume.kubernetes.io/selected-node}, creationTimestamp,
  deletionTimestamp, labels, name, ownerReferences: {controller, uid}, uid}, spec: {accessModes, resources,
  selector, storageClassName, volumeAttributesClassName, volumeMode, volumeName}, status: {phase}}},
  gcePersistentDisk, hostPath: {}, image: {reference}, iscsi: {iqn, readOnly}, name,
  persistentVolumeClaim: {claimName}, portworxVolume, rbd: {image, monitors, pool, readOnly}, vsphereVolume},
  workloadRef}}}}}}}}}
CompositePodGroup.scheduling.k8s.io: &CompositePodGroup {spec: {minMember, minTaskMember, networkTopology,
  parentCompositePodGroupName, podGroups, schedulingConstraints, schedulingPolicy, subGroupPolicy, subGroups,
  subgroups, topologyConstraint}}
CronJob.batch: {metadata: *metadata, spec: {jobTemplate: *template2}}
DaemonSet.apps: &DaemonSet {metadata: *metadata, spec: {ordinals, replicas, template: *template,
  volumeClaimTemplates: *volumeClaimTemplate}, status: &status {active, applicationState: {state},
  conditions: {status, type}, currentNumberScheduled, desiredNumberScheduled, jobDeploymentStatus, replicas,
  state, succeeded}}
Deployment.apps: *DaemonSet
DeploymentConfig.apps.openshift.io: *DaemonSet
DeviceClass.resource.k8s.io: {spec: {selectors}}
HyperNode.topology.volcano.sh: {spec: {members, tier, tierName}}
JAXJob.kubeflow.org: &JAXJob {metadata: *metadata, spec: {elasticPolicy: {minReplicas},
  jaxReplicaSpecs: &jaxReplicaSpecs {'*': {replicas, template: *template}}, mpiReplicaSpecs: *jaxReplicaSpecs,
  paddleReplicaSpecs: *jaxReplicaSpecs, pytorchReplicaSpecs: *jaxReplicaSpecs,
  runPolicy: {schedulingPolicy: {minAvailable}}, tfReplicaSpecs: *jaxReplicaSpecs,
  xgbReplicaSpecs: *jaxReplicaSpecs}, status: *status}
Job.batch: {metadata: *metadata, spec: *spec2, status: *status}
Job.batch.volcano.sh: {metadata: *metadata, spec: {minAvailable, networkTopology, priorityClassName,
  tasks: {minAvailable, name, partitionPolicy, replicas, template: *template}}, status: *status}
JobSet.jobset.x-k8s.io: {metadata: *metadata, spec: *spec3, status: *status}
KubeletConfiguration.kubelet.config.k8s.io: {evictionHard, evictionSoft, mergeDefaultEvictionSettings}
LeaderWorkerSet.leaderworkerset.x-k8s.io: {metadata: *metadata,
  spec: {leaderWorkerTemplate: {leaderTemplate: *template, size, volumeClaimTemplates: *volumeClaimTemplate,
  workerTemplate: *template}, replicas}, status: *status}
LimitRange: {spec}
MPIJob.kubeflow.org: *JAXJob
Namespace: {metadata: {labels}}
Node: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled,
  hami.io/node-nvidia-register, karpenter.sh/do-not-consolidate, karpenter.sh/do-not-disrupt}, labels},
  spec: {taints: {effect, key, value}, unschedulable}, status: {allocatable, conditions: {lastHeartbeatTime,
  status, type}, images, nodeInfo: {containerRuntimeVersion}}}
NodeMetrics.metrics.k8s.io: &NodeMetrics {containers: {usage: {cpu, memory}}, timestamp, usage: {cpu, memory}}
PaddleJob.kubeflow.org: *JAXJob
PersistentVolume: {metadata: *metadata2, spec: {accessModes, awsElasticBlockStore, azureDisk, capacity,
  cinder, claimRef: {name, namespace, uid}, csi: {driver, volumeHandle}, gcePersistentDisk, hostPath: {},
  local: {}, nodeAffinity, portworxVolume, storageClassName, volumeAttributesClassName, volumeMode,
  vsphereVolume}, status: {phase}}
PersistentVolumeClaim: *volumeClaimTemplate
Pod: {metadata: {annotations: *annotations, deletionTimestamp, generateName, labels, namespace,
  ownerReferences: {controller, kind, name}, uid}, spec: *spec,
  status: {conditions: {PodResizePending: {reason, type}},
  containerStatuses: &containerStatuses {allocatedResources, name, resources: {requests}},
  initContainerStatuses: *containerStatuses, resize, resourceClaimStatuses}}
PodDisruptionBudget.policy: {apiVersion, metadata: {generation}, spec: {selector},
  status: {disruptionsAllowed, observedGeneration}}
PodGroup.scheduling.k8s.io: *CompositePodGroup
PodGroup.scheduling.run.ai: *CompositePodGroup
PodGroup.scheduling.sigs.k8s.io: *CompositePodGroup
PodGroup.scheduling.volcano.sh: *CompositePodGroup
PodGroup.scheduling.x-k8s.io: *CompositePodGroup
PodMetrics.metrics.k8s.io: *NodeMetrics
PriorityClass.scheduling.k8s.io: {globalDefault, preemptionPolicy, value}
PyTorchJob.kubeflow.org: *JAXJob
RayCluster.ray.io: {metadata: *metadata, spec: &spec4 {autoscalerOptions: {resources},
  enableInTreeAutoscaling, headGroupSpec: {template: *template}, workerGroupSpecs: {groupName, maxReplicas,
  minReplicas, numOfHosts, replicas, suspend, template: *template}}, status: *status}
RayJob.ray.io: {metadata: *metadata, spec: {clusterSelector, rayClusterSpec: *spec4, submissionMode,
  submitterPodTemplate: *template}, status: *status}
ReplicaSet.apps: *DaemonSet
ReplicationController: *DaemonSet
ResourceClaim.resource.k8s.io: {metadata: {deletionTimestamp, ownerReferences: {controller, uid}},
  spec: {devices: {constraints, requests}}, status: {allocation: {devices: {results: {adminAccess, device,
  driver, pool}}, nodeSelector}, reservedFor: {uid}}}
ResourceClaimTemplate.resource.k8s.io: {spec: {spec: {devices: {constraints, requests}}}}
ResourceQuota: {spec, status}
ResourceSlice.resource.k8s.io: {spec}
RuntimeClass.node.k8s.io: {overhead, scheduling}
ScaledJob.keda.sh: {metadata: *metadata, spec: {jobTargetRef: *spec2, maxReplicaCount}}
SparkApplication.sparkoperator.k8s.io: {metadata: *metadata, spec: {batchScheduler,
  batchSchedulerOptions: {queue}, driver: &driver {affinity, annotations: *annotations, coreLimit,
  coreRequest, cores, gpu, image, initContainers: &initContainers {image, name, resources, restartPolicy},
  instances, labels, memory, memoryOverhead, nodeSelector, priorityClassName, sidecars: *initContainers,
  template: *template, tolerations, volumeMounts: {name}}, dynamicAllocation, executor: *driver, image,
  memoryOverheadFactor, nodeSelector, sparkConf: {'*.cores', '*.instances', '*.memory', '*.memoryOverhead',
  '*.memoryOverheadFactor', '*Executors', spark.dynamicAllocation.enabled, 'spark.memory.offHeap.*'}, type,
  volumes: *volumes}, status: *status}
StatefulSet.apps: *DaemonSet
StorageClass.storage.k8s.io: {allowedTopologies, metadata: *metadata2, provisioner, volumeBindingMode}
TFJob.kubeflow.org: *JAXJob
TrainJob.trainer.kubeflow.org: {metadata: *metadata, spec: {podSpecOverrides: {affinity, nodeSelector,
  targetJobs, tolerations}, podTemplateOverrides: {metadata: *metadata, spec: *spec, targetJobs},
  runtimePatches: {trainingRuntimeSpec: {template: *template3}}, runtimeRef, trainer: {image, numNodes,
  resourcesPerNode}}, status: *status}
TrainingRuntime.trainer.kubeflow.org: *ClusterTrainingRuntime
VolumeAttachment.storage.k8s.io: {spec: {attacher, nodeName, source: {persistentVolumeName}}}
Workload.scheduling.k8s.io: *CompositePodGroup
XGBoostJob.kubeflow.org: *JAXJob
