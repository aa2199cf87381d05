# Alert rules for a Prometheus job named requal. Without its database a replica cannot check the
# scraper's token, so the scrape fails and the first rule fires.
groups:
  - name: requal
    rules:
      - alert: RequalDown
        expr: absent(up{job="requal"} == 1)
        for: 1m
      - alert: RequalPartUnwell
        expr: min by (check) (requal_health_passing) == 0
        for: 5m
      - alert: RequalCriticalIncident
        expr: max by (workspace, kind) (requal_incidents{severity="critical", state="detected"}) > 0
      - alert: RequalWorkNotAdvancing
        expr: max by (workspace, liveness) (requal_attempts{liveness=~"stalled|lost"}) > 0
        for: 2m
      - alert: RequalWorkWaiting
        expr: max by (workspace, queue) (requal_oldest_ready_task_seconds) > 900
      - alert: RequalResultsUndelivered
        expr: max by (workspace) (requal_undelivered_results) > 0
      - alert: RequalOutboxBehind
        expr: max by (workspace) (requal_oldest_pending_delivery_seconds) > 600
      - alert: RequalRunMissed
        expr: max by (workspace, schedule) (requal_schedule_missed) == 1
      - alert: RequalServerErrors
        expr: sum(rate(requal_request_seconds_count{status=~"5.."}[5m])) > 0.1
        for: 5m
