# Prometheus rules. Give each cluster a job of its own whose name starts with "quorumsm", and scrape every member.
# runbook.md has an entry for each alert.
groups:
  - name: quorumsm
    rules:
      - alert: QsmNoMaster
        expr: max by (job) (qsm_has_master) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.job }} is master"
      - alert: QsmAllMembersDown
        expr: max by (job) (up{job=~"quorumsm.*"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.job }} can be scraped"
      - alert: QsmSeveralMasters
        expr: sum by (job) (qsm_is_master) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has {{ $value }} masters"
      - alert: QsmSubnetNotUp
        expr: qsm_subnet_up == 0 and qsm_is_master == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The master {{ $labels.instance }} has not finished a sweep"
      - alert: QsmNoQuorum
        expr: max by (job) (qsm_quorum) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no quorum"
      - alert: QsmMemberDown
        expr: up{job=~"quorumsm.*"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
      - alert: QsmDegraded
        expr: min by (job) (qsm_healthy) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is degraded"
      - alert: QsmMemberLagging
        expr: max by (job, member) (qsm_member_lag_entries) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is {{ $value }} log entries behind"
      - alert: QsmFrequentFailovers
        expr: max by (job) (increase(qsm_failovers_total[1h])) > 3.5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The master of {{ $labels.job }} has changed four times or more in an hour"
      - alert: QsmPaused
        expr: max by (job) (qsm_paused) == 1
        for: 12h
        labels: {severity: info}
        annotations:
          summary: "Moves by priority in {{ $labels.job }} are still paused"
      - alert: QsmFabricFaults
        expr: max by (job) (qsm_fabric_faults_warning) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The fabric of {{ $labels.job }} has {{ $value }} faults"
      - alert: QsmCriticalFaults
        expr: max by (job) (qsm_fabric_faults_critical) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The fabric of {{ $labels.job }} has {{ $value }} critical faults"
      - alert: QsmSmpTimeouts
        expr: rate(qsm_vl15_timed_out_total{queue="sweep"}[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Devices do not answer {{ $labels.instance }}"
      - alert: QsmSaOverloaded
        expr: >-
          (rate(qsm_sa_dropped_total[5m]) > 10 or rate(qsm_sa_expired_total[5m]) > 10
          or rate(qsm_sa_over_share_total[5m]) > 10) and qsm_is_master == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The SA on {{ $labels.instance }} drops requests"
      - alert: QsmMadsDropped
        expr: rate(qsm_mads_dropped_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} on {{ $labels.instance }} overflows"
