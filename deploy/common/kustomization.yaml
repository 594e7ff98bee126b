# The namespace, and the role that reading a cluster takes. The other bases include it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - reader.yaml
