# Reports what a rebalance would do, and may change nothing. ../rebalance-apply switches it on.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stowage
resources:
  - ../common
  - rbac.yaml
  - cronjob.yaml
