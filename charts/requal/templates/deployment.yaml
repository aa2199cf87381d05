{{- /* Without these two, each pod would make a database or an admin token of its own, and lose it. */}}
{{- $needed := list "REQUAL_DATABASE_URL" "REQUAL_ADMIN_TOKEN" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "requal.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "requal.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "requal.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      terminationGracePeriodSeconds: 15 # shutdown takes at most 10 s
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service named requal would set REQUAL_* variables
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      containers:
        - name: requal
          image: {{ required "Set image to one that you built from the Dockerfile." .Values.image | quote }}
          ports:
            - {name: http, containerPort: 8420}
          envFrom:
            - secretRef: {name: {{ quote .Values.secretName }}}
          env:
            {{- range $needed }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: {name: {{ quote $.Values.secretName }}, key: {{ . }}}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            {{- if has $name (concat $needed (list "REQUAL_SECRET_KEY" "REQUAL_OIDC_CLIENT_SECRET" "REQUAL_LISTEN_URL")) }}
            {{- fail (printf "%s is a secret: put it in the Secret %s, not in env." $name $.Values.secretName) }}
            {{- end }}
            - name: {{ quote $name }}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
            {{- end }}
          startupProbe: # it listens only once it has migrated
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe: # no database here, so its outage restarts nothing
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # large bodies wait here while they arrive
      volumes:
        - {name: tmp, emptyDir: {}}
