# Runs `gpu2dra fence reconcile` every five minutes: see docs/fence.md.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu2dra
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fence
  namespace: gpu2dra
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu2dra-fence
rules:
  # Whoever may write these rules can have any pod that holds a device evicted.
  - apiGroups: [resource.k8s.io]
    resources: [devicetaintrules]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices, resourceclaims]
    verbs: [list]
  # Only for --evict, to see that the pods are gone.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu2dra-fence
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpu2dra-fence
subjects:
  - kind: ServiceAccount
    name: fence
    namespace: gpu2dra
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fence
  namespace: gpu2dra
data:
  gpu2dra.toml: |
    [fence]
    max-cards = 4
  # gpu2dra uses a pod's service account only where a kubeconfig says so.
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: here
    contexts:
      - name: here
        context: {cluster: here, user: fence}
    clusters:
      - name: here
        cluster:
          server: https://kubernetes.default.svc
          certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    users:
      - name: fence
        user:
          tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fence
  namespace: gpu2dra
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 900
      template:
        spec:
          serviceAccountName: fence
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: reconcile
              # Build it from the Dockerfile, and push it to a registry of yours.
              image: registry.example.com/gpu2dra:0.1.0
              args:
                - fence
                - reconcile
                - --apply
                - --evict # Leave this out to keep new pods off, and evict none.
                - --ttl=24h
                - --kubeconfig=/etc/gpu2dra/kubeconfig
                - --config=/etc/gpu2dra/gpu2dra.toml
              resources:
                requests:
                  cpu: 50m
                  memory: 128Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - name: settings
                  mountPath: /etc/gpu2dra
                  readOnly: true
          volumes:
            - name: settings
              configMap:
                name: fence
