# For Kubernetes 1.30 or later; it has not been run in a cluster. docs/reference/fleet.md says what each privilege
# buys. No image is published: build deploy/Dockerfile, push it, and name it in both places below.
apiVersion: v1
kind: Namespace
metadata:
  name: gpuwhy
  labels:
    # The lower levels forbid hostPID, host paths and the two capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuwhy
  namespace: gpuwhy
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpuwhy}
  updateStrategy:
    type: RollingUpdate
    # No surge: only one gpuwhy may write a rolling recording.
    rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpuwhy}
    spec:
      # On NVIDIA nodes, unless NVIDIA's runtime is the default. Give them a copy of this DaemonSet, with
      # a nodeSelector, if other nodes lack it. Never request nvidia.com/gpu: that takes a GPU from the jobs.
      # runtimeClassName: nvidia
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        # It is wanted most on a node that was tainted for its faults.
        - operator: Exists
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes the folder as root's.
        - name: own-folder
          image: gpuwhy:0.1.0
          command: [chown, "18259:18259", /var/lib/gpuwhy]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: recordings, mountPath: /var/lib/gpuwhy}
      containers:
        - name: gpuwhy
          image: gpuwhy:0.1.0
          # Kubernetes gives capabilities only to root, who could write the node's files through
          # /proc/1/root. So setpriv becomes a user that owns nothing else, and keeps two of the four.
          command:
            - setpriv
            - --reuid=18259
            - --regid=18259
            - --clear-groups
            - --inh-caps=-all,+dac_read_search,+sys_ptrace
            - --ambient-caps=-all,+dac_read_search,+sys_ptrace
            - gpuwhy
          args:
            - serve
            - --quiet
            - --listen-host=0.0.0.0
            - --listen-port=18259
            - --sysfs=/host/sys
            - --output=/var/lib/gpuwhy
            - --max-size=1G
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            # Without this secret, any pod can read the node's metrics and process names.
            - name: GPUWHY_LISTEN_TOKEN
              valueFrom:
                secretKeyRef: {name: gpuwhy, key: token, optional: true}
          ports:
            - {name: metrics, containerPort: 18259}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [DAC_READ_SEARCH, SYS_PTRACE, SETUID, SETGID]}
            # The default profiles keep a container from looking at processes outside it.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          # /health needs no token. It fails if sampling stops, but not for a hung driver, which a restart would not mend.
          startupProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 5
          # There is no CPU limit, which would make it miss ticks. Most of the memory is room for NVML.
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: recordings, mountPath: /var/lib/gpuwhy}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: recordings
          hostPath: {path: /var/lib/gpuwhy, type: DirectoryOrCreate}
