# Places pods with `schedulerName: stowage` or the scheduling gate `stowage/plan`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stowage
resources:
  - ../common
  - rbac.yaml
  - priority.yaml
  - deployment.yaml
