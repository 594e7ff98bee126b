# The rebalancing CronJob, switched on: it evicts pods.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stowage
resources:
  - ../rebalance
  - rbac.yaml
patches:
  - target: {kind: CronJob, name: stowage-rebalance}
    patch: |
      - {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/args/-, value: --apply}
      - {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/args/-, value: --yes}
