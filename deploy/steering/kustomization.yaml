# Lets the switched-on CronJob steer every replacement, in a cluster of any size. Install it beside
# ../rebalance-apply. Kubernetes 1.34 needs the feature gate MutatingAdmissionPolicy and the API below.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policy.yaml
