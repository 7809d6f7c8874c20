# Prometheus rules for Gapless. List this file under rule_files, or let the chart install it.
# Critical alerts are meant to page. Those about one child leave ephemeral children out.
groups:
  - name: gapless
    rules:
      # A series with the label parent is the sender's view. Another shard's child has no series.
      - alert: GaplessChildGone
        expr: |
          gapless_replication_connected{parent=""} == 0
          unless gapless_replication_ephemeral == 1
          unless gapless_replication_expected_by_timestamp_seconds > time()
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.child }} is not connected to the parent {{ $labels.instance }}"
          runbook_url: docs/runbook.md#gaplesschildgone

      # A pause on a parent below leaves the one above with nothing to ask for.
      - alert: GaplessCatchUpStalled
        expr: |
          (
            gapless_replication_connected{parent=""} == 1
            unless gapless_replication_completion_ratio == 1
            unless gapless_replication_paused == 1
            unless gapless_replication_deferred == 1
            unless (gapless_replication_queue_size == 0 and on (child) gapless_replication_paused == 1)
          )
          and ignoring (path) increase(gapless_replication_samples_total{path="backfill"}[5m]) == 0
          unless ignoring (child, sibling) increase(gapless_sibling_samples_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The backlog of {{ $labels.child }} is not moving to the parent {{ $labels.instance }}"
          runbook_url: docs/runbook.md#gaplesscatchupstalled

      # Not the counter: a loss is often found right after a start, before its first scrape.
      - alert: GaplessDataLost
        expr: |
          time() - max_over_time(gapless_replication_last_loss_timestamp_seconds[1h]) < 3600
          unless last_over_time(gapless_replication_ephemeral[1h]) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.child }} lost samples before the parent {{ $labels.instance }} had them"
          runbook_url: docs/runbook.md#gaplessdatalost

      - alert: GaplessDuplicateName
        expr: gapless_replication_duplicate_name == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The parent {{ $labels.instance }} refuses a second child named {{ $labels.child }}"
          runbook_url: docs/runbook.md#gaplessduplicatename

      - alert: GaplessClockSkew
        expr: |
          abs(gapless_replication_clock_skew_seconds) > 30
          and gapless_replication_connected == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The clocks of {{ $labels.child }} and the parent {{ $labels.instance }} are {{ $value | humanizeDuration }} apart"
          runbook_url: docs/runbook.md#gaplessclockskew

      - alert: GaplessSeriesLimitNear
        expr: |
          gapless_replication_active_series / gapless_replication_max_series > 0.8
          or (gapless_ingest_active_series / gapless_ingest_max_series > 0.8)
          * ignoring (child, ephemeral) group_left (child) gapless_child_info
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.child }} is at {{ $value | humanizePercentage }} of --max-series on {{ $labels.instance }}"
          runbook_url: docs/runbook.md#gaplessserieslimitnear

      # Only the child knows this, so Prometheus must scrape it.
      - alert: GaplessChildRunningOutOfRoom
        expr: |
          (gapless_store_time_to_loss_seconds < 6 * 3600)
          * ignoring (child, ephemeral) group_left (child) gapless_child_info{ephemeral="false"}
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "In {{ $value | humanizeDuration }}, {{ $labels.child }} starts to remove samples that a parent lacks"
          runbook_url: docs/runbook.md#gaplesschildrunningoutofroom

      # A child stores this figure itself, and a parent forwards it. A site may send only seldom.
      - alert: GaplessSiteRunningOutOfRoom
        expr: |
          last_over_time(gapless_store_time_to_loss_seconds{job="gapless-health"}[1d]) < 6 * 3600
          unless on (child) gapless_replication_ephemeral == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.child }} last said that in {{ $value | humanizeDuration }} it starts to remove samples that a parent lacks"
          runbook_url: docs/runbook.md#gaplesssiterunningoutofroom

      # Every alert about its children is silent meanwhile.
      - alert: GaplessParentDown
        expr: |
          up == 0
          and ignoring (role, version) last_over_time(gapless_build_info{role="parent"}[1d])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The parent {{ $labels.instance }} does not answer"
          runbook_url: docs/runbook.md#gaplessparentdown

      - alert: GaplessSiblingUnreachable
        expr: gapless_siblings{state="unreachable"} > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The parent {{ $labels.instance }} cannot reach {{ $value }} of its siblings"
          runbook_url: docs/runbook.md#gaplesssiblingunreachable

      # A peer that is away gets the deletion when it returns.
      - alert: GaplessDeletionRefused
        expr: |
          gapless_replication_lacks_deletions == 1 and gapless_replication_connected == 1
          or gapless_sibling_lacks_deletions == 1 and gapless_sibling_connected == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A connected peer of {{ $labels.instance }} has not taken a deletion"
          runbook_url: docs/runbook.md#gaplessdeletionrefused

      - alert: GaplessStoreCannotWrite
        expr: gapless_store_writable == 0 unless gapless_store_read_only == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The store of {{ $labels.instance }} takes no writes"
          runbook_url: docs/runbook.md#gaplessstorecannotwrite

      # A flaw that a sibling or the child can mend is gone within minutes.
      - alert: GaplessSamplesDamaged
        expr: gapless_scrub_flaws > 0
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "Samples on {{ $labels.instance }} contradict their seal, and no peer has mended them"
          runbook_url: docs/runbook.md#gaplesssamplesdamaged

      - alert: GaplessScrubOverdue
        expr: gapless_scrub_overdue_seconds > 7 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The scrub of {{ $labels.instance }} is {{ $value | humanizeDuration }} overdue"
          runbook_url: docs/runbook.md#gaplessscruboverdue

      # A parent has no --max-disk by default.
      - alert: GaplessVolumeFilling
        expr: |
          predict_linear(gapless_store_free_bytes[6h], 86400) < 0
          and gapless_store_free_bytes < gapless_store_disk_bytes
          unless 0 < gapless_store_max_disk_bytes < gapless_store_disk_bytes + gapless_store_free_bytes
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "The volume of {{ $labels.instance }} will be full within a day"
          runbook_url: docs/runbook.md#gaplessvolumefilling

      - alert: GaplessRemovalPending
        expr: gapless_store_pending_removal_seconds and gapless_store_pending_removal_samples > 0
        labels:
          severity: critical
        annotations:
          summary: "In {{ $value | humanizeDuration }}, a lowered limit removes about {{ range query (printf `gapless_store_pending_removal_samples{instance=%q}` $labels.instance) }}{{ .Value | humanize }}{{ end }} samples from {{ $labels.instance }}"
          runbook_url: docs/runbook.md#gaplessremovalpending

      - alert: GaplessForwardingRefused
        expr: gapless_forward_set_aside_samples > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.url }} refuses {{ $value | humanize }} samples of the parent {{ $labels.instance }}"
          runbook_url: docs/runbook.md#gaplessforwardingrefused

      - alert: GaplessForwardingStalled
        expr: gapless_forward_up == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.url }} takes nothing from the parent {{ $labels.instance }}"
          runbook_url: docs/runbook.md#gaplessforwardingstalled

      - alert: GaplessParentRunningOutOfRoom
        expr: |
          gapless_store_time_to_loss_seconds < 6 * 3600
          and ignoring (role, version) gapless_build_info{role="parent"}
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "In {{ $value | humanizeDuration }}, {{ $labels.instance }} starts to remove samples that a receiver or a parent above lacks"
          runbook_url: docs/runbook.md#gaplessparentrunningoutofroom

      - alert: GaplessForwardingLost
        expr: time() - max_over_time(gapless_forward_last_loss_timestamp_seconds[1h]) < 3600
        labels:
          severity: critical
        annotations:
          summary: "The parent {{ $labels.instance }} removed samples before {{ $labels.url }} had them"
          runbook_url: docs/runbook.md#gaplessforwardinglost

      - alert: GaplessReloadFailed
        expr: gapless_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} found a fault on its last reload, and keeps its former settings"
          runbook_url: docs/runbook.md#gaplessreloadfailed

      - alert: GaplessTokenFileBadLine
        expr: gapless_access_file_bad_line > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: 'Line {{ $value | printf "%.0f" }} of --token-file on {{ $labels.instance }} is wrong'
          runbook_url: docs/runbook.md#gaplesstokenfilebadline

      - alert: GaplessCredentialFileBad
        expr: gapless_access_file_ok == 0 unless gapless_access_file_bad_line > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "--{{ $labels.flag }} on {{ $labels.instance }} is not wholly in force, or its certificate is not valid now"
          runbook_url: docs/runbook.md#gaplesscredentialfilebad

      - alert: GaplessSiteNeverConnected
        expr: time() - min by (child) (gapless_site_waiting_since_timestamp_seconds) > 3 * 86400
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.child }} was enrolled {{ $value | humanizeDuration }} ago, and has never connected"
          runbook_url: docs/runbook.md#gaplesssiteneverconnected

      - alert: GaplessSitesFileBad
        expr: gapless_sites_file_ok == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The list of sites on {{ $labels.instance }} is damaged or cannot be saved
          runbook_url: docs/runbook.md#gaplesssitesfilebad

      # Prometheus cannot scrape a service whose certificate has expired, so this comes well before.
      - alert: GaplessCertificateExpiring
        expr: 0 < gapless_tls_expiry_timestamp_seconds - time() < 14 * 86400
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "--{{ $labels.flag }} on {{ $labels.instance }} expires in {{ $value | humanizeDuration }}"
          runbook_url: docs/runbook.md#gaplesscertificateexpiring
