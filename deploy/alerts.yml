# Prometheus rules for `gpuwhy serve`, scraped as job="gpuwhy" at least once a minute.
# `promtool test rules alerts_test.yml` tests them.
groups:
  - name: gpuwhy-exporter
    rules:
      - alert: GpuwhyDown
        expr: up{job="gpuwhy"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gpuwhy on {{ $labels.instance }} does not answer"

      # It still answers, with its last figures, if its ticks hang on a disk.
      - alert: GpuwhyStuck
        expr: increase(gpuwhy_ticks_total[5m]) == 0 and gpuwhy_ticks_total
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "gpuwhy on {{ $labels.instance }} has stopped sampling"

  - name: gpuwhy-faults
    rules:
      - alert: GpuLost
        expr: gpu_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.device_index }} of {{ $labels.instance }} is lost, hung or unreadable"

      # A card that is gone when gpuwhy starts has no gpu_up to be 0.
      - alert: GpuMissing
        expr: |
          max_over_time(count by (job, instance) (gpu_up)[6h:5m])
          - (count by (job, instance) (gpu_up) or 0 * count by (job, instance) (gpuwhy_ticks_total)) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "GPUs missing from {{ $labels.instance }}: {{ $value }}"

      - alert: GpuXid
        expr: increase(gpu_xid_critical_errors_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.device_index }} of {{ $labels.instance }} had an Xid error"

      - alert: GpuMemoryErrors
        expr: increase(gpu_ecc_errors_uncorrected_volatile_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.device_index }} of {{ $labels.instance }} had uncorrectable memory errors"

      - alert: GpuHung
        expr: gpu_hung == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The program on GPU {{ $labels.device_index }} of {{ $labels.instance }} is hung"

      # A healthy card at full load sits at its stock power cap, which this counter leaves out.
      - alert: GpuThrottled
        expr: rate(gpu_slowed_seconds_total{cause="gpu_throttled"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.device_index }} of {{ $labels.instance }} loses time to a low clock"

      - alert: GpuLinkDegraded
        expr: |
          rate(gpu_slowed_seconds_total{cause="pcie_degraded"}[5m])
          + rate(gpu_idle_seconds_total{cause="pcie_degraded"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.device_index }} of {{ $labels.instance }} loses time to a slow PCIe link"

  - name: gpuwhy-waste
    rules:
      - record: gpu:busy:ratio_rate5m
        expr: rate(gpu_busy_seconds_total[5m]) / (rate(gpu_measured_seconds_total[5m]) > 0)

      - record: gpu:waiting:ratio_rate5m
        expr: |
          sum without (cause) (rate(gpu_idle_seconds_total{cause=~"peer_wait|network_wait"}[5m]))
          / (rate(gpu_measured_seconds_total[5m]) > 0)

      # A GPU that only drives a display is unused, not idle.
      - alert: GpuHeldButIdle
        expr: |
          sum without (use) (rate(gpu_use_seconds_total{use="idle"}[5m]))
          / sum without (use) (rate(gpu_use_seconds_total[5m])) > 0.95
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            GPU {{ $labels.device_index }} of {{ $labels.instance }} is held but idle
            {{- range printf "topk(1, rate(gpu_idle_seconds_total{instance=%q,device_index=%q}[30m]) > 0)"
                $labels.instance $labels.device_index | query }}, mostly for {{ .Labels.cause }}{{ end }}

      # Which GPUs work together: those of a Slurm job, on any node; else those of one cgroup on one node.
      # Where each rank has a pod, replace this with a rule that makes `workload` from the pod's owner.
      - record: gpu:workload:info
        expr: |
          group by (job, instance, device_index, workload) (
            label_replace(
              label_join(process_gpu_memory_used_bytes > 2 ^ 30, "workload", ":", "instance", "cgroup"),
              "workload", "slurm:$1", "cgroup", ".*/job_([0-9]+)(/.*)?"))

      - record: workload_gpu:busy:ratio_rate5m
        expr: gpu:workload:info * on (job, instance, device_index) group_left gpu:busy:ratio_rate5m

      - record: workload_gpu:waiting:ratio_rate5m
        expr: gpu:workload:info * on (job, instance, device_index) group_left gpu:waiting:ratio_rate5m

      # Ranks that spin in a collective read as busy, so the straggler is the one that is idle. Ranks that
      # sleep in it are idle too, and then the straggler is the one that does not wait; that also finds a
      # slow GPU, which is the busiest. Of two ranks, either could be the odd one.
      - alert: GpuRankLagging
        expr: |
          (
            quantile by (job, workload) (0.5, workload_gpu:busy:ratio_rate5m)
              - on (job, workload) group_right workload_gpu:busy:ratio_rate5m > 0.15
            or
            quantile by (job, workload) (0.5, workload_gpu:waiting:ratio_rate5m)
              - on (job, workload) group_right workload_gpu:waiting:ratio_rate5m > 0.15
          )
          and on (job, workload) count by (job, workload) (workload_gpu:busy:ratio_rate5m) >= 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.device_index }} of {{ $labels.instance }} lags the other ranks"
