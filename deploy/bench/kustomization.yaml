# A benchmark sweep, split over the pods of an Indexed Job. It never talks to the API server.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stowage
resources:
  - ../common
  - volume.yaml
  - job.yaml
