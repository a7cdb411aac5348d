# Alerts for inventoryd. List this file under rule_files in Prometheus's configuration.

groups:
  - name: inventoryd
    rules:
      - alert: InventoryCatalogFrozen
        expr: max by (job, catalog) (inventory_catalog_frozen) == 1
        labels: {severity: critical}
        annotations:
          summary: Catalog {{ $labels.catalog }} is frozen, because Redis lost data or on purpose.
          description: It sells nothing until it is restored or thawed. `inventoryctl status` says why. See docs/recovery.md.

      - alert: InventoryRedisFull
        expr: sum by (job) (rate(inventory_errors_total{reason="store_full"}[1m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis is out of memory, and new reservations are refused.
          description: Raise maxmemory, or shorten a catalog's retention.

      - alert: InventoryFault
        expr: rate(inventory_errors_total{reason="internal"}[1m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Replica {{ $labels.instance }} met a fault in itself or in the stored data.
          description: Its log has the cause.

      - alert: InventoryReplicaTooOld
        expr: rate(inventory_errors_total{reason="format_too_new"}[1m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Replica {{ $labels.instance }} refuses a catalog that a newer version wrote.
          description: Upgrade it.

      - alert: InventoryNoReplica
        expr: absent(inventory_healthy)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica is reporting, so no other alert here can fire.
          description: Check that the replicas run, and that their --metrics-listen address is scraped.

      - alert: InventoryReplicaUnhealthy
        expr: inventory_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: For replica {{ $labels.instance }}, Redis is unreachable or no longer durable.
          description: Its log says which.

      - alert: InventoryShardUnavailable
        expr: sum by (job) (rate(inventory_errors_total{reason="store_unavailable"}[1m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Calls are failing on a Redis shard.
          description: The shard is down or has no replica. Neither fails health.

      - alert: InventoryOverloaded
        expr: sum by (job) (rate(inventory_errors_total{reason="overloaded"}[1m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Callers are being turned away.
          description: Find the limit with the table under Sizing in docs/operating.md.

      - alert: InventoryQueueSlow
        expr: histogram_quantile(0.99, rate(inventory_queue_wait_seconds_bucket[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: On replica {{ $labels.instance }}, the slowest batches wait {{ $value | humanizeDuration }} for Redis.
          description: Redis is close to its limit. See Sizing in docs/operating.md.

      # The next five need `inventoryctl sync --metrics-listen` to be scraped.
      - alert: InventorySyncSetAside
        expr: max by (job, catalog, part) (inventory_sync_set_aside) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Sync cannot write the {{ $labels.part }} of catalog {{ $labels.catalog }}.
          description: Its log says why. If the catalog is frozen, see docs/recovery.md, and otherwise "When a catalog is set aside" in docs/postgres.md.

      - alert: InventorySyncWaiting
        expr: max by (job) (inventory_sync_working) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Sync cannot reach PostgreSQL or the service, so new orders have no backup.
          description: Its log says which.

      - alert: InventorySyncNoBackup
        expr: min by (job) (inventory_sync_unprotected_catalogs) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: For {{ $value }} catalogs, PostgreSQL has no backup that follows their changes.
          description: Sync's log says why a base is not finished. The table inventory.backups shows which.

      - alert: InventorySyncMissedEvents
        expr: max by (job, catalog) (inventory_sync_missed_events) > 0
        labels: {severity: warning}
        annotations:
          summary: Catalog {{ $labels.catalog }} was deleted with {{ $value }} events that PostgreSQL lacks.
          description: Its row in inventory.catalogs says who deleted it. This alert ends after a day.

      - alert: InventorySyncLostEvents
        expr: max by (job, catalog) (inventory_sync_lost_events) > 0
        labels: {severity: warning}
        annotations:
          summary: Archive {{ $labels.catalog }} has {{ $value }} events that its catalog has gone on without.
          description: >-
            If nobody meant to drop them, their units may be sold twice: restore from this archive with --from-catalog.
            See docs/recovery.md. This alert ends after a day.

      - alert: InventoryReaderBehind
        expr: max by (job, catalog, reader) (inventory_reader_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Reader {{ $labels.reader }} of catalog {{ $labels.catalog }} is {{ $value | humanizeDuration }} behind.
          description: Nothing past it is pruned, so Redis grows. Restart the program that reads, or delete the reader.

      - alert: InventoryAccessFileBad
        expr: max by (job, files) (inventory_access_file_problems) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot use all of its {{ $labels.files }} configuration.
          description: >-
            Its log names the line or the file. The token of a bad line is refused. If a whole file is bad, its last good
            contents stay in force, so no token is revoked and no certificate renewed.
