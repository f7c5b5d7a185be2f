# Example alert rules for GET /os-placeable/metrics, scraped as the job "placeable".
# Any API worker gives the same cloud-wide figures, so scrape one target.
groups:
  - name: placeable
    rules:
      - alert: PlaceableNotAnswering
        expr: absent(placeable_nodes)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API, the schedulers, the ledger or a cell does not answer.
          description: Run placeable-status upgrade check, and check the scraper's token.
      - alert: PlaceableSchedulerWithoutPlugin
        expr: placeable_scheduler_without_plugin == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The scheduler on {{ $labels.host }} runs without Placeable.
          description: Its creates take no hold. Enable PlaceableFilter there, and restart it.
      - alert: PlaceablePlacementWithoutPlugin
        # Each scrape tries a few workers, so look back over several.
        expr: max_over_time(placeable_placement_without_plugin[15m]) == 1
        labels: {severity: critical}
        annotations:
          summary: A Placement worker runs without the guard.
          description: Run placeable-status upgrade check, which says how to find it.
      - alert: PlaceableFaults
        expr: increase(placeable_faults_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.part }} has met a fault of configuration or of Placeable.
          description: Search its log for "Placeable could not".
      - alert: PlaceableQuotaUnchecked
        expr: min_over_time(placeable_quota_unchecked_projects[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: Upkeep does not check the quota of {{ $value }} projects.
          description: Give the schedulers the API's [quota] and [oslo_limit] settings.
      - alert: PlaceableUpkeepStalled
        expr: placeable_upkeep_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Upkeep has left work undone for {{ $value | humanizeDuration }}.
          description: Holds may stay on dead nodes. Search the schedulers' logs for "Upkeep".
      - alert: PlaceableNodeOverbooked
        expr: placeable_node_overbooked == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has more used and held than its capacity."
          description: Creates on its holds may fail. Add room, or move servers away.
      - alert: PlaceableHoldsDisplaced
        expr: placeable_holds{state="displaced"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} holds are displaced, and book nothing."
          description: Once there is room, their holders must book them again.
      - alert: PlaceableFloorShortfall
        expr: placeable_floor_shortfall > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Limits promise {{ $value }} more {{ $labels.dimension }} than there is.
          description: Other projects' creates are refused until there is room again.
      - alert: PlaceableGuardSuspended
        expr: placeable_guard_suspended == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Held room has been unprotected for an hour.
          description: When the repair is done, run placeable-manage guard resume.
      - alert: PlaceableFlavorFragmented
        expr: placeable_flavor_fits == 0 and placeable_flavor_unfragmented > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No {{ $labels.flavor }} fits, though there is room in sum.
          description: Moving small servers together would make room without new hardware.
      - alert: PlaceableCreatesRefused
        expr: sum by (stage) (placeable_recent_events{type="create_refused", window="5m"}) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Creates are failing at {{ $labels.stage }}.
          description: Their events say which projects, and why.
      - alert: PlaceableMuchRoomHeld
        expr: placeable_cloud_held / placeable_cloud_capacity > 0.3
        for: 6h
        labels: {severity: info}
        annotations:
          summary: Over 30% of {{ $labels.resource_class }} is held and idle.
          description: The node list shows who holds it.
      - alert: PlaceableProjectStarved
        # Each scrape reaches one scheduler worker, so look back over several.
        expr: max(max_over_time(placeable_worker_starved_projects[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: A project has waited over 2 s for a dry run or booking to start.
          description: Add scheduler workers, or raise [placeable] max_walks.
