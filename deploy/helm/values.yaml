# docs/install-helm.md has the steps. Secrets are only ever named here.

image:
  # Required: where you pushed the image of the Dockerfile.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required: familiard.yml, as a map or with --set-file config=familiard.yml. A change restarts the pods.
config:

# A Secret whose key `.env` is the file that `familiard init` wrote. Leave it empty if `env` or `envFrom` give the variables.
envFileSecret: ""

redis:
  # One of these is required. Use `urlSecret` if the URL has a password.
  url: ""
  urlSecret: { name: "", key: url }

blobs:
  # Such as s3://BUCKET/PREFIX. Without it, blobs are kept in Redis.
  url: ""
  region: ""
  # For a server other than Amazon's.
  endpoint: ""

serviceAccount:
  create: true
  # The default is the release's full name.
  name: ""
  # For workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

# For web and workers alike, in Kubernetes' own forms. Each of the two can add its own `env`, `envFrom` and `podLabels`.
env: []
envFrom: []
podLabels: {}
podAnnotations: {}
volumes: []
volumeMounts: []

web:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
  env: []
  envFrom: []
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  replicas: 2
  # The harness and the repository's tests run in this pod, `concurrency` runs at once.
  resources:
    requests: { cpu: "1", memory: 4Gi }
  env: []
  envFrom: []
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # The volume for mirrors, snapshots, toolchains and workspaces, all of them caches. The default is an emptyDir.
  # Workers must not share one, so for a disk of its own use `ephemeral`.
  dataVolume: {}
  # The runtime's default profile forbids the namespaces that bubblewrap makes. So by default a DaemonSet copies the chart's
  # seccomp.json to the nodes. Name a profile here to do without it: { type: Localhost, localhostProfile: familiard.json }
  seccompProfile: {}
  kubeletRoot: /var/lib/kubelet
  # The runtime's default profile forbids mounts. On nodes that have no AppArmor, this can be null.
  appArmorProfile: { type: Unconfined }

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  # Setting it makes an Ingress.
  host: ""
  className: ""
  annotations: {}
  tlsSecret: ""

metrics:
  # The bearer token for /metrics.
  tokenSecret: { name: "", key: token }
  # For the Prometheus Operator. It needs `tokenSecret`.
  serviceMonitor: { enabled: false, labels: {} }

# Scales the workers by the number of runs that wait or work. It needs KEDA, and a Prometheus that scrapes /metrics.
autoscaling:
  enabled: false
  prometheusUrl: ""
  minReplicas: 1
  maxReplicas: 10
