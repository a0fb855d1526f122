groups:
  - name: bee
    rules:
      - alert: BeeMakesNoProgress
        expr: >-
          sum(increase(bee_pages_total[30m])) == 0
          and min_over_time(sum(bee_queue_depth)[30m:1m]) > 0
        labels: { severity: critical }
        annotations:
          summary: Tasks have been queued for 30 minutes and none has finished. Run `bee doctor`.

      - alert: BeeIsSilent
        expr: absent(bee_workers)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Bee gives no metrics, so no other alert can fire. Run `bee doctor`.

      - alert: BeeHasNoWorker
        expr: max(bee_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is alive.

      - alert: BeeHasNoBeat
        expr: max(bee_beat_alive) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Beat is not running, so schedules, webhooks and vacuum are not either.

      - alert: BeeConnectionsNearLimit
        expr: >-
          max(bee_db_connections / bee_db_max_connections) >= 0.85
          or max(avg_over_time(bee_db_pool_use_ratio[5m])) >= 0.85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: PostgreSQL's connections, or a worker's pool, are near 90% use.

      - alert: BeeWaitsOnCapacity
        expr: >-
          sum(avg_over_time(bee_tasks_waiting_by_reason{reason="worker_capacity"}[5m]))
          / sum(avg_over_time(bee_tasks_waiting_by_reason[5m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Most tasks wait for a consumer and not for their site. Add a worker.

      - alert: BeeSiteIsCold
        expr: bee_site_warm_ratio < bee_site_min_warm_ratio
        for: 2m
        keep_firing_for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.site }} is {{ $value | humanizePercentage }} warm, below its min_warm."
