# Rules for Prometheus. Every process reports the same figures from the database, hence `max`.
groups:
  - name: mini-ork
    rules:
      - alert: MiniOrkDatabaseDown
        expr: mini_ork_database_up == 0
        for: 2m
        annotations:
          summary: The database does not answer, so webhooks get 503.
      - alert: MiniOrkWebhooksWait
        expr: max(mini_ork_queue_age_seconds{queue="webhooks"}) > 300
        annotations:
          summary: A webhook has waited for 5 minutes. No worker runs, or GitHub is failing.
      - alert: MiniOrkRunsWait
        expr: max(mini_ork_queue_age_seconds{queue="runs"}) > 3600
        annotations:
          summary: A run has waited for an hour. Add workers, or raise --per-repository.
      - alert: MiniOrkDiskFull
        expr: mini_ork_disk_free_bytes < mini_ork_disk_floor_bytes
        for: 5m
        annotations:
          summary: A worker starts no new runs, for lack of disk space.
      - alert: MiniOrkGitHubQuotaLow
        expr: min by (installation) (mini_ork_github_quota_remaining / mini_ork_github_quota_limit) < 0.1
        annotations:
          summary: An installation has under a tenth of this hour's requests left.
