apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "requal.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "requal.labels" . | nindent 6 }}
