# No image is published: build the Dockerfile, and push it to a registry of yours.
image: ""
imagePullSecrets: []

replicas: 2

# The name of a Secret that you make, so that no secret passes through Helm. Each key becomes a variable.
# It needs REQUAL_DATABASE_URL and REQUAL_ADMIN_TOKEN, and may have REQUAL_SECRET_KEY and REQUAL_OIDC_CLIENT_SECRET.
secretName: requal

# Any other variable of docs/reference.md. A list or a map, as for REQUAL_OIDC_ACCESS, is passed as JSON.
env: {}

service:
  type: ClusterIP
  port: 8420

resources:
  requests: {cpu: 250m, memory: 256Mi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
