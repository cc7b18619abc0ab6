apiVersion: v1
kind: Namespace
metadata:
  name: line-1
