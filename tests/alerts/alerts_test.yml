# For `promtool test rules`. Each case has one child or service that fires, beside those that must not.
rule_files:
  - ../../helm/gapless/files/alerts.yml
evaluation_interval: 1m

tests:
  - name: a child that stays away
    interval: 1m
    input_series:
      - {series: 'gapless_replication_connected{instance="hub",child="gone"}', values: 1x4 0x25 1x9}
      - {series: 'gapless_replication_ephemeral{instance="hub",child="gone"}', values: 0x40}
      - {series: 'gapless_replication_connected{instance="hub",child="rebooted"}', values: 1x9 0x7 1x22}
      - {series: 'gapless_replication_connected{instance="hub",child="pod"}', values: 0x40}
      - {series: 'gapless_replication_ephemeral{instance="hub",child="pod"}', values: 1x40}
      - {series: 'gapless_replication_connected{instance="hub",child="moved"}', values: 0x6 stale}
      - {series: 'gapless_replication_other_shard{instance="hub",child="moved"}', values: 0x6 1x33}
      # The sender's views: a child's, and that of a parent which serves another.
      - {series: 'gapless_replication_connected{instance="edge",parent="hub"}', values: 0x40}
      - {series: 'gapless_replication_connected{instance="hub",child="a",parent="top"}', values: 0x40}
    alert_rule_test:
      - {alertname: GaplessChildGone, eval_time: 14m}
      - alertname: GaplessChildGone
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub, child: gone}
            exp_annotations:
              summary: gone is not connected to the parent hub
              runbook_url: docs/runbook.md#gaplesschildgone
      - {alertname: GaplessChildGone, eval_time: 31m}

  - name: a child that misses its schedule
    interval: 1m
    input_series:
      - {series: 'gapless_replication_connected{instance="hub",child="ship"}', values: 0x60}
      - {series: 'gapless_replication_expected_by_timestamp_seconds{instance="hub",child="ship"}', values: 1800x60}
    alert_rule_test:
      - {alertname: GaplessChildGone, eval_time: 39m}
      - alertname: GaplessChildGone
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub, child: ship}
            exp_annotations:
              summary: ship is not connected to the parent hub
              runbook_url: docs/runbook.md#gaplesschildgone

  - name: a backlog that is held back on purpose
    interval: 1m
    input_series:
      - {series: 'gapless_replication_connected{instance="hub",child="ship"}', values: 1x40}
      - {series: 'gapless_replication_completion_ratio{instance="hub",child="ship"}', values: 0.4x40}
      - {series: 'gapless_replication_deferred{instance="hub",child="ship"}', values: 1x40}
      - {series: 'gapless_replication_samples_total{instance="hub",child="ship",path="backfill"}', values: 9x40}
    alert_rule_test:
      - {alertname: GaplessCatchUpStalled, eval_time: 30m}

  - name: a backlog that comes from a sibling
    interval: 1m
    input_series:
      - {series: 'gapless_replication_connected{instance="hub",child="edge"}', values: 1x40}
      - {series: 'gapless_replication_samples_total{instance="hub",child="edge",path="backfill"}', values: 0x40}
      - {series: 'gapless_sibling_samples_total{instance="hub",sibling="twin"}', values: 0+9x40}
    alert_rule_test:
      - {alertname: GaplessCatchUpStalled, eval_time: 30m}

  - name: a sibling that goes down
    interval: 1m
    input_series:
      - {series: 'gapless_siblings{instance="hub",state="unreachable"}', values: 0x9 1x40}
      - {series: 'gapless_siblings{instance="hub",state="connected"}', values: 2x9 1x40}
    alert_rule_test:
      - {alertname: GaplessSiblingUnreachable, eval_time: 39m}
      - alertname: GaplessSiblingUnreachable
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub, state: unreachable}
            exp_annotations:
              summary: The parent hub cannot reach 1 of its siblings
              runbook_url: docs/runbook.md#gaplesssiblingunreachable

  - name: a deletion that a child refuses, and that a sibling is away for
    interval: 1m
    input_series:
      - {series: 'gapless_replication_lacks_deletions{instance="hub",child="edge"}', values: 1x20}
      - {series: 'gapless_replication_connected{instance="hub",child="edge"}', values: 1x20}
      - {series: 'gapless_sibling_lacks_deletions{instance="hub",sibling="twin"}', values: 1x20}
      - {series: 'gapless_sibling_connected{instance="hub",sibling="twin"}', values: 0x20}
    alert_rule_test:
      - {alertname: GaplessDeletionRefused, eval_time: 9m}
      - alertname: GaplessDeletionRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub, child: edge}
            exp_annotations:
              summary: A connected peer of hub has not taken a deletion
              runbook_url: docs/runbook.md#gaplessdeletionrefused

  - name: a backlog that stops moving
    interval: 1m
    input_series:
      - {series: 'gapless_replication_connected{instance="hub",child="stuck"}', values: 1x40}
      - {series: 'gapless_replication_completion_ratio{instance="hub",child="stuck"}', values: 0.4x40}
      - {series: 'gapless_replication_queue_size{instance="hub",child="stuck"}', values: 8x40}
      - {series: 'gapless_replication_paused{instance="hub",child="stuck"}', values: 0x40}
      - {series: 'gapless_replication_samples_total{instance="hub",child="stuck",path="backfill"}', values: 0+9x5 45x24 50+9x9}
      - {series: 'gapless_replication_samples_total{instance="hub",child="stuck",path="live"}', values: 0+9x40}
      # Its other copy is paused, which is no excuse for this one.
      - {series: 'gapless_replication_connected{instance="twin",child="stuck"}', values: 1x40}
      - {series: 'gapless_replication_completion_ratio{instance="twin",child="stuck"}', values: 0.1x40}
      - {series: 'gapless_replication_paused{instance="twin",child="stuck"}', values: 1x40}
      - {series: 'gapless_replication_samples_total{instance="twin",child="stuck",path="backfill"}', values: 5x40}
      # A parent above the paused one.
      - {series: 'gapless_replication_connected{instance="top",child="stuck"}', values: 1x40}
      - {series: 'gapless_replication_completion_ratio{instance="top",child="stuck"}', values: 0.1x40}
      - {series: 'gapless_replication_queue_size{instance="top",child="stuck"}', values: 0x40}
      - {series: 'gapless_replication_samples_total{instance="top",child="stuck",path="backfill"}', values: 5x40}
      - {series: 'gapless_replication_connected{instance="hub",child="slow"}', values: 1x40}
      - {series: 'gapless_replication_completion_ratio{instance="hub",child="slow"}', values: 0+0.001x40}
      - {series: 'gapless_replication_samples_total{instance="hub",child="slow",path="backfill"}', values: 0+1x40}
      - {series: 'gapless_replication_connected{instance="hub",child="complete"}', values: 1x40}
      - {series: 'gapless_replication_completion_ratio{instance="hub",child="complete"}', values: 1x40}
      - {series: 'gapless_replication_samples_total{instance="hub",child="complete",path="backfill"}', values: 5x40}
      - {series: 'gapless_replication_connected{instance="hub",child="away"}', values: 0x40}
      - {series: 'gapless_replication_samples_total{instance="hub",child="away",path="backfill"}', values: 5x40}
    alert_rule_test:
      - {alertname: GaplessCatchUpStalled, eval_time: 18m}
      - alertname: GaplessCatchUpStalled
        eval_time: 22m
        exp_alerts: &stalled
          - exp_labels: {severity: warning, instance: hub, child: stuck}
            exp_annotations:
              summary: The backlog of stuck is not moving to the parent hub
              runbook_url: docs/runbook.md#gaplesscatchupstalled
      - {alertname: GaplessCatchUpStalled, eval_time: 32m}

  - name: announcements that never end, so that completion is unknown
    interval: 1m
    input_series:
      - {series: 'gapless_replication_connected{instance="hub",child="stuck"}', values: 1x20}
      - {series: 'gapless_replication_samples_total{instance="hub",child="stuck",path="backfill"}', values: 0x20}
    alert_rule_test:
      - {alertname: GaplessCatchUpStalled, eval_time: 15m, exp_alerts: *stalled}

  - name: a loss before the first scrape of a parent, which then restarts
    interval: 1m
    input_series:
      - {series: 'gapless_replication_last_loss_timestamp_seconds{instance="hub",child="edge"}', values: _x10 590x5 stale}
      - {series: 'gapless_replication_ephemeral{instance="hub",child="edge"}', values: _x10 0x70}
      - {series: 'gapless_replication_last_loss_timestamp_seconds{instance="hub",child="pod"}', values: _x10 590x5 stale}
      - {series: 'gapless_replication_ephemeral{instance="hub",child="pod"}', values: _x10 1x5 stale}
    alert_rule_test:
      - {alertname: GaplessDataLost, eval_time: 9m}
      - alertname: GaplessDataLost
        eval_time: 10m
        exp_alerts: &lost
          - exp_labels: {severity: critical, instance: hub, child: edge}
            exp_annotations:
              summary: edge lost samples before the parent hub had them
              runbook_url: docs/runbook.md#gaplessdatalost
      - {alertname: GaplessDataLost, eval_time: 69m, exp_alerts: *lost}
      - {alertname: GaplessDataLost, eval_time: 70m}

  - name: a second loss, long after the first
    interval: 1m
    input_series:
      - {series: 'gapless_replication_last_loss_timestamp_seconds{instance="hub",child="edge"}', values: 0x99 5990x9}
    alert_rule_test:
      - {alertname: GaplessDataLost, eval_time: 99m}
      - {alertname: GaplessDataLost, eval_time: 100m, exp_alerts: *lost}

  - name: two children with one name
    interval: 1m
    input_series:
      - {series: 'gapless_replication_duplicate_name{instance="hub",child="cloned"}', values: 1x9 0x5}
      - {series: 'gapless_replication_duplicate_name{instance="hub",child="overlapped"}', values: 0x4 1x2 0x7}
    alert_rule_test:
      - alertname: GaplessDuplicateName
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub, child: cloned}
            exp_annotations:
              summary: The parent hub refuses a second child named cloned
              runbook_url: docs/runbook.md#gaplessduplicatename
      - {alertname: GaplessDuplicateName, eval_time: 10m}

  - name: clocks that differ, either way
    interval: 1m
    input_series:
      - {series: 'gapless_replication_clock_skew_seconds{instance="hub",child="edge"}', values: -90x14 0x4 90x14}
      - {series: 'gapless_replication_connected{instance="hub",child="edge"}', values: 1x34}
      - {series: 'gapless_replication_clock_skew_seconds{instance="hub",child="close"}', values: 29x34}
      - {series: 'gapless_replication_connected{instance="hub",child="close"}', values: 1x34}
      - {series: 'gapless_replication_clock_skew_seconds{instance="hub",child="away"}', values: 90x34}
      - {series: 'gapless_replication_connected{instance="hub",child="away"}', values: 0x34}
    alert_rule_test:
      - alertname: GaplessClockSkew
        eval_time: 12m
        exp_alerts: &skewed
          - exp_labels: {severity: warning, instance: hub, child: edge}
            exp_annotations:
              summary: The clocks of edge and the parent hub are 1m 30s apart
              runbook_url: docs/runbook.md#gaplessclockskew
      - {alertname: GaplessClockSkew, eval_time: 25m}
      - {alertname: GaplessClockSkew, eval_time: 32m, exp_alerts: *skewed}

  - name: a receiver that refuses samples
    interval: 1m
    input_series:
      - {series: 'gapless_forward_set_aside_samples{instance="hub",url="http://store/write"}', values: 0x4 40x30}
      - {series: 'gapless_forward_set_aside_samples{instance="brief",url="http://store/write"}', values: 0x4 40x5 0x25}
    alert_rule_test:
      - {alertname: GaplessForwardingRefused, eval_time: 19m}
      - alertname: GaplessForwardingRefused
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub, url: "http://store/write"}
            exp_annotations:
              summary: http://store/write refuses 40 samples of the parent hub
              runbook_url: docs/runbook.md#gaplessforwardingrefused

  - name: a receiver that takes nothing
    interval: 1m
    input_series:
      - {series: 'gapless_forward_up{instance="hub",url="http://store/write"}', values: 1x4 0x20}
      - {series: 'gapless_forward_up{instance="brief",url="http://store/write"}', values: 1x4 0x5 1x15}
    alert_rule_test:
      - {alertname: GaplessForwardingStalled, eval_time: 14m}
      - alertname: GaplessForwardingStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub, url: "http://store/write"}
            exp_annotations:
              summary: http://store/write takes nothing from the parent hub
              runbook_url: docs/runbook.md#gaplessforwardingstalled

  - name: samples that a receiver never got
    interval: 1m
    input_series:
      - {series: 'gapless_forward_last_loss_timestamp_seconds{instance="hub",url="http://store/write"}', values: -86400x4 290x70}
      - {series: 'gapless_forward_last_loss_timestamp_seconds{instance="long-ago",url="http://store/write"}', values: -86400x75}
    alert_rule_test:
      - {alertname: GaplessForwardingLost, eval_time: 65m}
      - alertname: GaplessForwardingLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub, url: "http://store/write"}
            exp_annotations:
              summary: The parent hub removed samples before http://store/write had them
              runbook_url: docs/runbook.md#gaplessforwardinglost

  - name: a parent that nears its cap with samples that another lacks
    interval: 1m
    input_series:
      - {series: 'gapless_store_time_to_loss_seconds{instance="hub"}', values: 7200x20}
      - {series: 'gapless_build_info{instance="hub",role="parent",version="1"}', values: 1x20}
      - {series: 'gapless_store_time_to_loss_seconds{instance="edge"}', values: 7200x20}
      - {series: 'gapless_build_info{instance="edge",role="child",version="1"}', values: 1x20}
    alert_rule_test:
      - {alertname: GaplessParentRunningOutOfRoom, eval_time: 9m}
      - alertname: GaplessParentRunningOutOfRoom
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub}
            exp_annotations:
              summary: In 2h 0m 0s, hub starts to remove samples that a receiver or a parent above lacks
              runbook_url: docs/runbook.md#gaplessparentrunningoutofroom

  - name: a parent that is down
    interval: 1m
    input_series:
      - {series: 'up{instance="hub"}', values: 1x4 0x20}
      - {series: 'gapless_build_info{instance="hub",role="parent",version="1"}', values: 1x4 stale}
      - {series: 'up{instance="edge"}', values: 1x4 0x20}
      - {series: 'gapless_build_info{instance="edge",role="child",version="1"}', values: 1x4 stale}
      - {series: 'up{instance="stranger"}', values: 0x24}
    alert_rule_test:
      - {alertname: GaplessParentDown, eval_time: 9m}
      - alertname: GaplessParentDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub}
            exp_annotations:
              summary: The parent hub does not answer
              runbook_url: docs/runbook.md#gaplessparentdown

  - name: a store that cannot write
    interval: 1m
    input_series:
      - {series: 'gapless_store_writable{instance="hub"}', values: 1x4 0x9}
      - {series: 'gapless_store_read_only{instance="hub"}', values: 0x14}
      - {series: 'gapless_store_writable{instance="backup"}', values: 0x14}
      - {series: 'gapless_store_read_only{instance="backup"}', values: 1x14}
    alert_rule_test:
      - {alertname: GaplessStoreCannotWrite, eval_time: 6m}
      - alertname: GaplessStoreCannotWrite
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub}
            exp_annotations:
              summary: The store of hub takes no writes
              runbook_url: docs/runbook.md#gaplessstorecannotwrite

  - name: a volume that fills
    interval: 1m
    input_series:
      - {series: 'gapless_store_free_bytes{instance="hub"}', values: 1000-1x90}
      - {series: 'gapless_store_disk_bytes{instance="hub"}', values: 5000+1x90}
      - {series: 'gapless_store_max_disk_bytes{instance="hub"}', values: 0x90}
      - {series: 'gapless_store_free_bytes{instance="capped"}', values: 1000-1x90}
      - {series: 'gapless_store_disk_bytes{instance="capped"}', values: 5000+1x90}
      - {series: 'gapless_store_max_disk_bytes{instance="capped"}', values: 5500x90}
      - {series: 'gapless_store_free_bytes{instance="steady"}', values: 1000x90}
      - {series: 'gapless_store_disk_bytes{instance="steady"}', values: 5000+1x90}
      - {series: 'gapless_store_max_disk_bytes{instance="steady"}', values: 0x90}
      - {series: 'gapless_store_free_bytes{instance="roomy"}', values: 9000-10x90}
      - {series: 'gapless_store_disk_bytes{instance="roomy"}', values: 5000+1x90}
      - {series: 'gapless_store_max_disk_bytes{instance="roomy"}', values: 0x90}
    alert_rule_test:
      - {alertname: GaplessVolumeFilling, eval_time: 20m}
      - alertname: GaplessVolumeFilling
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub}
            exp_annotations:
              summary: The volume of hub will be full within a day
              runbook_url: docs/runbook.md#gaplessvolumefilling

  - name: a lowered limit that waits
    interval: 1m
    input_series:
      - {series: 'gapless_store_pending_removal_samples{instance="hub"}', values: _x5 230000x9}
      - {series: 'gapless_store_pending_removal_seconds{instance="hub"}', values: _x5 259200x9}
      - {series: 'gapless_store_pending_removal_samples{instance="young"}', values: 0x14}
      - {series: 'gapless_store_pending_removal_seconds{instance="young"}', values: 259200x14}
    alert_rule_test:
      - {alertname: GaplessRemovalPending, eval_time: 4m}
      - alertname: GaplessRemovalPending
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub}
            exp_annotations:
              summary: In 3d 0h 0m 0s, a lowered limit removes about 230k samples from hub
              runbook_url: docs/runbook.md#gaplessremovalpending

  - name: a series limit that is near, on either side
    interval: 1m
    input_series:
      - {series: 'gapless_replication_active_series{instance="hub",child="busy"}', values: 50x4 90x9}
      - {series: 'gapless_replication_max_series{instance="hub",child="busy"}', values: 100x14}
      - {series: 'gapless_replication_active_series{instance="hub",child="calm"}', values: 50x14}
      - {series: 'gapless_replication_max_series{instance="hub",child="calm"}', values: 100x14}
      - {series: 'gapless_ingest_active_series{instance="a"}', values: 50x4 100x9}
      - {series: 'gapless_ingest_max_series{instance="a"}', values: 100x14}
      - {series: 'gapless_child_info{instance="a",child="edge",ephemeral="false"}', values: 1x14}
    alert_rule_test:
      - {alertname: GaplessSeriesLimitNear, eval_time: 9m}
      - alertname: GaplessSeriesLimitNear
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub, child: busy}
            exp_annotations:
              summary: busy is at 90% of --max-series on hub
              runbook_url: docs/runbook.md#gaplessserieslimitnear
          - exp_labels: {severity: warning, instance: a, child: edge}
            exp_annotations:
              summary: edge is at 100% of --max-series on a
              runbook_url: docs/runbook.md#gaplessserieslimitnear

  - name: sites that never connect, and a damaged list of them
    interval: 1m
    input_series:
      - {series: 'gapless_site_waiting_since_timestamp_seconds{instance="a",child="late"}', values: -344700x20}
      - {series: 'gapless_site_waiting_since_timestamp_seconds{instance="b",child="late"}', values: -344700x20}
      - {series: 'gapless_site_waiting_since_timestamp_seconds{instance="a",child="new"}', values: 0x20}
      - {series: 'gapless_sites_file_ok{instance="a"}', values: 1x20}
      - {series: 'gapless_sites_file_ok{instance="b"}', values: 1x4 0x15}
    alert_rule_test:
      - {alertname: GaplessSiteNeverConnected, eval_time: 4m}
      - alertname: GaplessSiteNeverConnected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, child: late}
            exp_annotations:
              summary: late was enrolled 4d 0h 0m 0s ago, and has never connected
              runbook_url: docs/runbook.md#gaplesssiteneverconnected
      - {alertname: GaplessSitesFileBad, eval_time: 4m}
      - alertname: GaplessSitesFileBad
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: The list of sites on b is damaged or cannot be saved
              runbook_url: docs/runbook.md#gaplesssitesfilebad

  - name: bad and expiring credential files
    interval: 1m
    input_series:
      - {series: 'gapless_access_file_ok{instance="hub",flag="token-file"}', values: 1x4 0x15}
      - {series: 'gapless_access_file_bad_line{instance="hub",flag="token-file"}', values: 0x4 7x15}
      - {series: 'gapless_access_file_ok{instance="hub",flag="tls-ca"}', values: 1x4 0x15}
      - {series: 'gapless_access_file_bad_line{instance="hub",flag="tls-ca"}', values: 0x20}
      - {series: 'gapless_access_file_ok{instance="hub",flag="tls-cert"}', values: 1x20}
      - {series: 'gapless_tls_expiry_timestamp_seconds{instance="hub",flag="tls-cert"}', values: 173700x20}
      - {series: 'gapless_tls_expiry_timestamp_seconds{instance="edge",flag="tls-cert"}', values: 9000000x20}
    alert_rule_test:
      - {alertname: GaplessTokenFileBadLine, eval_time: 4m}
      - alertname: GaplessTokenFileBadLine
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub, flag: token-file}
            exp_annotations:
              summary: Line 7 of --token-file on hub is wrong
              runbook_url: docs/runbook.md#gaplesstokenfilebadline
      - {alertname: GaplessCredentialFileBad, eval_time: 1m}
      - {alertname: GaplessCertificateExpiring, eval_time: 1m}
      - alertname: GaplessCredentialFileBad
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub, flag: tls-ca}
            exp_annotations:
              summary: --tls-ca on hub is not wholly in force, or its certificate is not valid now
              runbook_url: docs/runbook.md#gaplesscredentialfilebad
      - alertname: GaplessCertificateExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub, flag: tls-cert}
            exp_annotations:
              summary: --tls-cert on hub expires in 2d 0h 0m 0s
              runbook_url: docs/runbook.md#gaplesscertificateexpiring

  - name: a scrub that finds a flaw, and one that does not finish
    interval: 1m
    input_series:
      - {series: 'gapless_scrub_flaws{instance="mended"}', values: 1x5 0x70}
      - {series: 'gapless_scrub_flaws{instance="hub"}', values: 2x75}
      - {series: 'gapless_scrub_overdue_seconds{instance="busy"}', values: 86400x75}
      - {series: 'gapless_scrub_overdue_seconds{instance="hub"}', values: 691200x75}
    alert_rule_test:
      - {alertname: GaplessSamplesDamaged, eval_time: 29m}
      - alertname: GaplessSamplesDamaged
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: critical, instance: hub}
            exp_annotations:
              summary: Samples on hub contradict their seal, and no peer has mended them
              runbook_url: docs/runbook.md#gaplesssamplesdamaged
      - {alertname: GaplessScrubOverdue, eval_time: 59m}
      - alertname: GaplessScrubOverdue
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, instance: hub}
            exp_annotations:
              summary: The scrub of hub is 8d 0h 0m 0s overdue
              runbook_url: docs/runbook.md#gaplessscruboverdue

  - name: a child that fills its disk in an outage
    interval: 1m
    input_series:
      - {series: 'gapless_store_time_to_loss_seconds{instance="a"}', values: 22140-60x24 stale}
      - {series: 'gapless_child_info{instance="a",child="edge",ephemeral="false"}', values: 1x30}
      - {series: 'gapless_store_time_to_loss_seconds{instance="b"}', values: 86400-60x30}
      - {series: 'gapless_child_info{instance="b",child="roomy",ephemeral="false"}', values: 1x30}
      - {series: 'gapless_store_time_to_loss_seconds{instance="c"}', values: 60x30}
      - {series: 'gapless_child_info{instance="c",child="pod",ephemeral="true"}', values: 1x30}
    alert_rule_test:
      - {alertname: GaplessChildRunningOutOfRoom, eval_time: 19m}
      - alertname: GaplessChildRunningOutOfRoom
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, child: edge}
            exp_annotations:
              summary: In 5h 49m 0s, edge starts to remove samples that a parent lacks
              runbook_url: docs/runbook.md#gaplesschildrunningoutofroom
      - {alertname: GaplessChildRunningOutOfRoom, eval_time: 26m}

  - name: a site behind NAT that reports its own room
    interval: 1m
    input_series:
      - {series: 'gapless_store_time_to_loss_seconds{job="gapless-health",instance="ship",child="ship"}', values: 7200}
      - {series: 'gapless_store_time_to_loss_seconds{job="gapless-health",instance="mended",child="mended"}', values: 7200 +Inf}
      - {series: 'gapless_store_time_to_loss_seconds{job="gapless-health",instance="roomy",child="roomy"}', values: 86400x90}
      - {series: 'gapless_store_time_to_loss_seconds{job="gapless-health",instance="pod",child="pod"}', values: 60x90}
      - {series: 'gapless_replication_ephemeral{instance="hub",child="pod"}', values: 1x90}
      - {series: 'gapless_store_time_to_loss_seconds{job="gapless",instance="scraped"}', values: 60x90}
      - {series: 'gapless_store_free_bytes{job="gapless-health",instance="small",child="small"}', values: 1000-10x90}
      - {series: 'gapless_store_disk_bytes{job="gapless-health",instance="small",child="small"}', values: 5000+10x90}
    alert_rule_test:
      - {alertname: GaplessSiteRunningOutOfRoom, eval_time: 9m}
      - alertname: GaplessSiteRunningOutOfRoom
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, job: gapless-health, instance: ship, child: ship}
            exp_annotations:
              summary: ship last said that in 2h 0m 0s it starts to remove samples that a parent lacks
              runbook_url: docs/runbook.md#gaplesssiterunningoutofroom
      - alertname: GaplessVolumeFilling
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, job: gapless-health, instance: small, child: small}
            exp_annotations:
              summary: The volume of small will be full within a day
              runbook_url: docs/runbook.md#gaplessvolumefilling

  - name: a reload that fails
    interval: 1m
    input_series:
      - {series: 'gapless_config_last_reload_successful{instance="typo"}', values: 1 0x10 1x9}
      - {series: 'gapless_config_last_reload_successful{instance="mended"}', values: 1 0x2 1x17}
    alert_rule_test:
      - {alertname: GaplessReloadFailed, eval_time: 5m}
      - alertname: GaplessReloadFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: typo}
            exp_annotations:
              summary: typo found a fault on its last reload, and keeps its former settings
              runbook_url: docs/runbook.md#gaplessreloadfailed
      - {alertname: GaplessReloadFailed, eval_time: 13m}
