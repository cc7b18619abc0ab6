resources:
  - networks.yaml
