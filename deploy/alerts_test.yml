# promtool test rules alerts_test.yml
# Samples are a minute apart, so a counter of seconds that gains 60 is at 100%.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:

  - name: an exporter that stays down, but not a restart or another job
    interval: 1m
    input_series:
      - {series: 'up{job="gpuwhy",instance="a"}', values: 1 0x20}
      - {series: 'up{job="gpuwhy",instance="b"}', values: 1 0 0 1x18}
      - {series: 'up{job="node",instance="c"}', values: 0x20}
    alert_rule_test:
      - {alertname: GpuwhyDown, eval_time: 4m, exp_alerts: []}
      - alertname: GpuwhyDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, severity: warning}
            exp_annotations: {summary: "gpuwhy on a does not answer"}

  - name: ticks that stop, but not those of a restarted or a dead exporter
    interval: 1m
    input_series:
      - {series: 'gpuwhy_ticks_total{job="gpuwhy",instance="a"}', values: 0+120x5 600x15}
      - {series: 'gpuwhy_ticks_total{job="gpuwhy",instance="b"}', values: 0+120x9 0+120x10}
      - {series: 'gpuwhy_ticks_total{job="gpuwhy",instance="c"}', values: 0+120x5 stale}
    alert_rule_test:
      - {alertname: GpuwhyStuck, eval_time: 8m, exp_alerts: []}
      - alertname: GpuwhyStuck
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, severity: warning}
            exp_annotations: {summary: "gpuwhy on a has stopped sampling"}

  - name: a GPU that is lost, but not one slow answer
    interval: 1m
    input_series:
      - {series: 'gpu_up{job="gpuwhy",instance="a",device_index="0"}', values: 1 1 0x10}
      - {series: 'gpu_up{job="gpuwhy",instance="a",device_index="1"}', values: 1 1 1 1 1 0 1x6}
    alert_rule_test:
      - {alertname: GpuLost, eval_time: 3m, exp_alerts: []}
      - alertname: GpuLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "0", severity: critical}
            exp_annotations: {summary: "GPU 0 of a is lost, hung or unreadable"}

  - name: GPUs that are gone after a restart, but not those of a dead exporter
    interval: 1m
    input_series:
      - {series: 'gpu_up{job="gpuwhy",instance="a",device_index="0"}', values: 1x30}
      - {series: 'gpu_up{job="gpuwhy",instance="a",device_index="1"}', values: 1x10 stale}
      - {series: 'gpu_up{job="gpuwhy",instance="b",device_index="0"}', values: 1x10 stale}
      - {series: 'gpu_up{job="gpuwhy",instance="c",device_index="0"}', values: 1x10 stale}
      - {series: 'gpuwhy_ticks_total{job="gpuwhy",instance="a"}', values: 0+120x30}
      - {series: 'gpuwhy_ticks_total{job="gpuwhy",instance="b"}', values: 0+120x30}
      - {series: 'gpuwhy_ticks_total{job="gpuwhy",instance="c"}', values: 0+120x10 stale}
    alert_rule_test:
      - {alertname: GpuMissing, eval_time: 10m, exp_alerts: []}
      - alertname: GpuMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, severity: critical}
            exp_annotations: {summary: "GPUs missing from a: 1"}
          - exp_labels: {job: gpuwhy, instance: b, severity: critical}
            exp_annotations: {summary: "GPUs missing from b: 1"}

  - name: an Xid error, but not old ones or a reset
    interval: 1m
    input_series:
      - {series: 'gpu_xid_critical_errors_total{job="gpuwhy",instance="a",device_index="0"}', values: 0x4 1x30}
      - {series: 'gpu_xid_critical_errors_total{job="gpuwhy",instance="a",device_index="1"}', values: 3x4 0x30}
    alert_rule_test:
      - {alertname: GpuXid, eval_time: 4m, exp_alerts: []}
      - alertname: GpuXid
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "0", severity: warning}
            exp_annotations: {summary: "GPU 0 of a had an Xid error"}
      - {alertname: GpuXid, eval_time: 25m, exp_alerts: []}

  - name: uncorrectable memory errors, but not old ones or a reset
    interval: 1m
    input_series:
      - {series: 'gpu_ecc_errors_uncorrected_volatile_total{job="gpuwhy",instance="a",device_index="0"}', values: 0x4 1x30}
      - {series: 'gpu_ecc_errors_uncorrected_volatile_total{job="gpuwhy",instance="a",device_index="1"}', values: 3x4 0x30}
    alert_rule_test:
      - {alertname: GpuMemoryErrors, eval_time: 4m, exp_alerts: []}
      - alertname: GpuMemoryErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "0", severity: critical}
            exp_annotations: {summary: "GPU 0 of a had uncorrectable memory errors"}
      - {alertname: GpuMemoryErrors, eval_time: 25m, exp_alerts: []}

  - name: a hang, but not a wait of a few minutes
    interval: 1m
    input_series:
      - {series: 'gpu_hung{job="gpuwhy",instance="a",device_index="0"}', values: 1x30}
      - {series: 'gpu_hung{job="gpuwhy",instance="a",device_index="1"}', values: 0x12 1x5 0x12}
    alert_rule_test:
      - {alertname: GpuHung, eval_time: 9m, exp_alerts: []}
      - alertname: GpuHung
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "0", severity: warning}
            exp_annotations: {summary: "The program on GPU 0 of a is hung"}

  - name: a clock that stays low, but not one that is low for a minute, or a shared GPU
    interval: 1m
    input_series:
      - {series: 'gpu_slowed_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="gpu_throttled"}', values: 0+30x30}
      - {series: 'gpu_slowed_seconds_total{job="gpuwhy",instance="a",device_index="1",cause="gpu_throttled"}', values: 0x15 60x15}
      - {series: 'gpu_slowed_seconds_total{job="gpuwhy",instance="a",device_index="2",cause="gpu_shared"}', values: 0+30x30}
    alert_rule_test:
      - {alertname: GpuThrottled, eval_time: 9m, exp_alerts: []}
      - alertname: GpuThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "0", cause: gpu_throttled, severity: warning}
            exp_annotations: {summary: "GPU 0 of a loses time to a low clock"}

  - name: a slow link, whether the GPU is busy or idle meanwhile
    interval: 1m
    input_series:
      - {series: 'gpu_slowed_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="pcie_degraded"}', values: 0+4x30}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="pcie_degraded"}', values: 0+4x30}
      - {series: 'gpu_slowed_seconds_total{job="gpuwhy",instance="a",device_index="1",cause="pcie_degraded"}', values: 0+4x30}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="1",cause="pcie_degraded"}', values: 0x30}
    alert_rule_test:
      - {alertname: GpuLinkDegraded, eval_time: 9m, exp_alerts: []}
      - alertname: GpuLinkDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "0", cause: pcie_degraded, severity: warning}
            exp_annotations: {summary: "GPU 0 of a loses time to a slow PCIe link"}

  - name: a GPU that is held but idle, but not one at work or a free one
    interval: 1m
    input_series:
      - {series: 'gpu_use_seconds_total{job="gpuwhy",instance="a",device_index="0",use="idle"}', values: 0+60x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="lock_wait"}', values: 0+50x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="sleeping"}', values: 0+10x40}
      - {series: 'gpu_use_seconds_total{job="gpuwhy",instance="a",device_index="1",use="idle"}', values: 0+30x40}
      - {series: 'gpu_use_seconds_total{job="gpuwhy",instance="a",device_index="1",use="working"}', values: 0+30x40}
      - {series: 'gpu_use_seconds_total{job="gpuwhy",instance="a",device_index="2",use="unused"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: GpuHeldButIdle, eval_time: 29m, exp_alerts: []}
      - alertname: GpuHeldButIdle
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "0", severity: warning}
            exp_annotations: {summary: "GPU 0 of a is held but idle, mostly for lock_wait"}

  - name: the others spin, so the straggler is the idle one
    interval: 1m
    input_series:
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+59x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="0",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+58x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="1",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+42x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="2",cause="cpu_bound"}', values: 0+18x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="2",cgroup="/train"}', values: 4e10x40}
    alert_rule_test:
      - {alertname: GpuRankLagging, eval_time: 9m, exp_alerts: []}
      - alertname: GpuRankLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "2", workload: "a:/train", severity: warning}
            exp_annotations: {summary: "GPU 2 of a lags the other ranks"}

  - name: the others sleep, so all are idle and the straggler alone does not wait
    interval: 1m
    input_series:
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+30x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="peer_wait"}', values: 0+30x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="0",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+30x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="1",cause="network_wait"}', values: 0+0x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="1",cause="cpu_bound"}', values: 0+30x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="1",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+30x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="2",cause="network_wait"}', values: 0+30x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="2",cgroup="/train"}', values: 4e10x40}
    alert_rule_test:
      - {alertname: GpuRankLagging, eval_time: 9m, exp_alerts: []}
      - alertname: GpuRankLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "1", workload: "a:/train", severity: warning}
            exp_annotations: {summary: "GPU 1 of a lags the other ranks"}

  - name: the others sleep, and the straggler's GPU is slow and so the busiest
    interval: 1m
    input_series:
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="network_wait"}', values: 0+0x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="0",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+35x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="1",cause="network_wait"}', values: 0+25x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="1",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+35x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="2",cause="network_wait"}', values: 0+25x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="2",cgroup="/train"}', values: 4e10x40}
    alert_rule_test:
      - {alertname: GpuRankLagging, eval_time: 9m, exp_alerts: []}
      - alertname: GpuRankLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: a, device_index: "0", workload: "a:/train", severity: warning}
            exp_annotations: {summary: "GPU 0 of a lags the other ranks"}

  - name: a Slurm job across nodes, whose straggler waits for its data
    interval: 1m
    input_series:
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+59x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="network_wait"}', values: 0+0x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="0",cgroup="/slurmstepd.scope/job_7/step_0/user/task_0"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="b",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="b",device_index="0"}', values: 0+59x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="b",device_index="0",cause="network_wait"}', values: 0+0x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="b",device_index="0",cgroup="/slurmstepd.scope/job_7/step_0/user/task_1"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="c",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="c",device_index="0"}', values: 0+30x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="c",device_index="0",cause="network_wait"}', values: 0+30x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="c",device_index="0",cgroup="/slurmstepd.scope/job_7/step_0/user/task_2"}', values: 4e10x40}
    alert_rule_test:
      - {alertname: GpuRankLagging, eval_time: 9m, exp_alerts: []}
      - alertname: GpuRankLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: gpuwhy, instance: c, device_index: "0", workload: "slurm:7", severity: warning}
            exp_annotations: {summary: "GPU 0 of c lags the other ranks"}

  - name: not ranks that all wait alike
    interval: 1m
    input_series:
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+30x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="0",cause="network_wait"}', values: 0+30x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="0",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+33x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="1",cause="network_wait"}', values: 0+27x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="1",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+28x40}
      - {series: 'gpu_idle_seconds_total{job="gpuwhy",instance="a",device_index="2",cause="network_wait"}', values: 0+32x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="2",cgroup="/train"}', values: 4e10x40}
    alert_rule_test:
      - {alertname: GpuRankLagging, eval_time: 20m, exp_alerts: []}

  - name: not another job on the node, nor one of only two ranks
    interval: 1m
    input_series:
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="0"}', values: 0+59x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="0",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="1"}', values: 0+20x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="1",cgroup="/train"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="a",device_index="2"}', values: 0+59x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="a",device_index="2",cgroup="/other"}', values: 4e10x40}
      - {series: 'gpu_measured_seconds_total{job="gpuwhy",instance="b",device_index="0"}', values: 0+60x40}
      - {series: 'gpu_busy_seconds_total{job="gpuwhy",instance="b",device_index="0"}', values: 0+59x40}
      - {series: 'process_gpu_memory_used_bytes{job="gpuwhy",instance="b",device_index="0",cgroup="/train"}', values: 4e10x40}
    alert_rule_test:
      - {alertname: GpuRankLagging, eval_time: 20m, exp_alerts: []}
