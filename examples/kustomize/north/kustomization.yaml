apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: line-1
resources:
  - namespace.yaml
  - ../base
patches:
  - path: cameras.yaml
