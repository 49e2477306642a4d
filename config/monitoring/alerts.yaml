# Without the Prometheus Operator, use the value of spec as a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tplsync
spec:
  groups:
  # "without (instance, pod)" keeps an alert going when another replica becomes the leader.
  - name: tplsync-subscriptions
    rules:
    - alert: TplsyncSubscriptionStalled
      expr: |
        max without (instance, pod) (tplsync_subscription_stalled) == 1
        unless max without (instance, pod, reason) (tplsync_subscription_reason{reason="RolledBack"})
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.subscription }} needs someone to change something'
        description: Run "tplsync status {{ $labels.subscription }} -n {{ $labels.namespace }}" for the cause.
    - alert: TplsyncSubscriptionIsRolledBack
      expr: max without (instance, pod) (tplsync_subscription_reason{reason="RolledBack"})
      labels:
        severity: warning
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.subscription }} runs an earlier revision than its source has'
        description: Run "tplsync history {{ $labels.subscription }} -n {{ $labels.namespace }}" to see which change was undone.
    - alert: TplsyncSubscriptionNotReady
      expr: |
        max without (instance, pod) (tplsync_subscription_ready) == 0
        unless max without (instance, pod) (tplsync_subscription_stalled) == 1
        unless max without (instance, pod, reason) (tplsync_subscription_reason{reason=~"Suspended|WindowClosed|AwaitingApproval|DependencyNotReady"})
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.subscription }} has not been ready for 30 minutes'
        description: Its source may be down, or a workload may not start. Run "tplsync status {{ $labels.subscription }} -n {{ $labels.namespace }}".
    - alert: TplsyncSubscriptionDrifted
      expr: max without (instance, pod) (tplsync_subscription_drifted_objects) > 0
      for: 15m
      labels:
        severity: info
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.subscription }} has objects that differ from its source'
        description: Others have changed {{ $value }} of its objects, and they are not healed.
    - alert: TplsyncSubscriptionLeftSuspended
      expr: max without (instance, pod) (tplsync_subscription_suspended) == 1
      for: 24h
      labels:
        severity: info
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.subscription }} has been suspended for a day'
        description: Nothing is applied or healed until "tplsync resume {{ $labels.subscription }} -n {{ $labels.namespace }}".
  - name: tplsync-manager
    rules:
    - alert: TplsyncHasNoLeader
      expr: absent(leader_election_master_status{name="tplsync-manager"} == 1)
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No tplsync manager leads, or none can be scraped
        description: Nothing is applied or healed, and no alert about a Subscription can fire.
    - alert: TplsyncLosesNotices
      expr: sum without (instance, pod) (increase(tplsync_notices_total{result="failed"}[30m])) > 0
      labels:
        severity: warning
      annotations:
        summary: Notices to a receiver of the type {{ $labels.type }} were not delivered
        description: Run "kubectl get events -A --field-selector reason=NoticeFailed".
    - alert: TplsyncKeepsFailing
      expr: sum without (instance, pod) (rate(tplsync_failures_total[10m])) > 0
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: Writes of objects keep failing with the reason {{ $labels.reason }}
        description: Run "tplsync status -A" to find them.
    - alert: TplsyncQueueDoesNotDrain
      expr: min_over_time(tplsync_queue_depth[15m]) > 0
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: Changes wait in the manager's queue
        description: The API server or one of its admission webhooks may be slow.
    - alert: TplsyncKeepsHealing
      expr: rate(tplsync_heals_total[15m]) > 0
      for: 1h
      labels:
        severity: warning
      annotations:
        summary: The manager keeps undoing changes to its objects
        description: Something else writes the same fields.
    - alert: TplsyncDiscoveryIsIncomplete
      expr: rate(tplsync_discoveries_total{result!="complete"}[10m]) > 0
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: The manager cannot list all of the cluster's APIs
        description: The usual cause is an APIService whose server is down.
