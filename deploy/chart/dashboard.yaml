# Grafana's dashboard model. templates/dashboard.yaml adds the release's names, and writes it as JSON.
# Two replicas may have the same series for a moment, so gauges take max(). Only counters take sum().
# "y" is quoted because Helm would read it as true.
schemaVersion: 39
tags: [opnsense-lb]
graphTooltip: 1
refresh: 1m
time: {from: now-6h, to: now}

templating:
  list:
    - name: datasource
      label: Data source
      type: datasource
      query: prometheus
    - name: namespace
      label: Namespace
      type: query
      datasource: &prometheus {type: prometheus, uid: "${datasource}"}
      query: label_values(opnsense_lb_leader, namespace)
      refresh: 2
      sort: 1
    - name: job
      label: Job
      type: query
      datasource: *prometheus
      query: label_values(opnsense_lb_leader{namespace="$namespace"}, job)
      refresh: 2
      sort: 1

panels:
  - id: 1
    title: Leader
    description: The replica that runs the passes. Without one, the firewall follows no change.
    type: stat
    gridPos: {x: 0, "y": 0, w: 6, h: 4}
    datasource: *prometheus
    options: {textMode: name, colorMode: none, graphMode: none}
    fieldConfig:
      defaults: {noValue: No leader}
    targets:
      - refId: A
        instant: true
        expr: max by (pod, instance) (opnsense_lb_leader{namespace="$namespace", job="$job"}) == 1
        legendFormat: "{{pod}} {{instance}}"

  - id: 2
    title: Pause
    description: After opnsense-lb pause, nothing is written until opnsense-lb resume.
    type: stat
    gridPos: {x: 6, "y": 0, w: 4, h: 4}
    datasource: *prometheus
    options: &number {colorMode: value, graphMode: none}
    fieldConfig:
      defaults:
        mappings:
          - type: value
            options:
              "0": {text: Not paused, color: green}
              "1": {text: Paused, color: orange}
    targets:
      - refId: A
        instant: true
        expr: max(opnsense_lb_paused{namespace="$namespace", job="$job"})

  - id: 3
    title: Since the last good pass
    description: It should stay near or below the interval, which is one minute by default.
    type: stat
    gridPos: {x: 10, "y": 0, w: 5, h: 4}
    datasource: *prometheus
    options: {colorMode: none, graphMode: none}
    fieldConfig:
      defaults: {unit: s, decimals: 0, noValue: None yet}
    targets:
      - refId: A
        instant: true
        expr: time() - max(opnsense_lb_last_success_timestamp_seconds{namespace="$namespace", job="$job"} > 0)

  - id: 4
    title: Degraded Services
    description: Services that have their address, but lose some of their traffic.
    type: stat
    gridPos: {x: 15, "y": 0, w: 4, h: 4}
    datasource: *prometheus
    options: *number
    fieldConfig: &badAboveZero
      defaults:
        thresholds:
          mode: absolute
          steps: [{color: green, value: null}, {color: red, value: 1}]
    targets:
      # It shows 0 only if a leader has counted the Services.
      - refId: A
        instant: true
        expr: >-
          count(max by (service_namespace, service_name) (opnsense_lb_service_degraded{namespace="$namespace", job="$job"}))
          or 0 * max(opnsense_lb_services{namespace="$namespace", job="$job"})

  - id: 5
    title: Forwards that pf lacks
    description: Port forwards that are saved and applied, but not loaded. Only the setting verify looks for them.
    type: stat
    gridPos: {x: 19, "y": 0, w: 5, h: 4}
    datasource: *prometheus
    options: *number
    fieldConfig: *badAboveZero
    targets:
      - refId: A
        instant: true
        expr: max(opnsense_lb_forwards_not_loaded{namespace="$namespace", job="$job"})

  - id: 6
    title: Services by state
    description: A pending Service has no address, and its Warning Events say why. A leaving one is being removed.
    type: timeseries
    gridPos: {x: 0, "y": 4, w: 8, h: 8}
    datasource: *prometheus
    fieldConfig: &counts
      defaults:
        min: 0
        decimals: 0
        noValue: None
        custom: {lineInterpolation: stepAfter, fillOpacity: 10}
    targets:
      - refId: A
        expr: max by (state) (opnsense_lb_services{namespace="$namespace", job="$job"})
        legendFormat: "{{state}}"

  - id: 7
    title: Degraded Services by reason
    description: Each reason is that of a Warning Event on the Service.
    type: timeseries
    gridPos: {x: 8, "y": 4, w: 8, h: 8}
    datasource: *prometheus
    fieldConfig: *counts
    targets:
      - refId: A
        expr: >-
          count by (reason)
          (max by (service_namespace, service_name, reason) (opnsense_lb_service_degraded{namespace="$namespace", job="$job"}))
        legendFormat: "{{reason}}"

  - id: 8
    title: Degraded now
    description: For the cause and its fix, run opnsense-lb explain NAMESPACE/NAME.
    type: table
    gridPos: {x: 16, "y": 4, w: 8, h: 8}
    datasource: *prometheus
    fieldConfig:
      defaults: {noValue: None}
    transformations:
      - id: organize
        options:
          excludeByName: {Time: true, Value: true}
          indexByName: {service_namespace: 0, service_name: 1, reason: 2}
          renameByName: {service_namespace: Namespace, service_name: Service, reason: Reason}
    targets:
      - refId: A
        instant: true
        format: table
        expr: max by (service_namespace, service_name, reason) (opnsense_lb_service_degraded{namespace="$namespace", job="$job"})

  - id: 9
    title: Pool use
    description: The share of each pool's addresses that Services hold. An interface pool is meant to be full.
    type: bargauge
    gridPos: {x: 0, "y": 12, w: 12, h: 7}
    datasource: *prometheus
    options: {orientation: horizontal, displayMode: basic}
    fieldConfig:
      defaults:
        displayName: "${__field.labels.pool}"
        unit: percentunit
        min: 0
        max: 1
        thresholds:
          mode: absolute
          steps: [{color: green, value: null}, {color: orange, value: 0.9}]
    targets:
      - refId: A
        instant: true
        expr: >-
          max by (pool) (opnsense_lb_pool_used{namespace="$namespace", job="$job"}
          / (opnsense_lb_pool_size{namespace="$namespace", job="$job"} > 0))
        legendFormat: "{{pool}}"

  - id: 10
    title: Addresses in use
    description: By pool. Services that share an address count once.
    type: timeseries
    gridPos: {x: 12, "y": 12, w: 12, h: 7}
    datasource: *prometheus
    fieldConfig: *counts
    targets:
      - refId: A
        expr: max by (pool) (opnsense_lb_pool_used{namespace="$namespace", job="$job"})
        legendFormat: "{{pool}}"

  - id: 11
    title: Passes a minute
    description: A pass runs at each change and each interval. If passes fail, the leader's log says why.
    type: timeseries
    gridPos: {x: 0, "y": 19, w: 8, h: 8}
    datasource: *prometheus
    interval: &longerThanAQuietSpell 2m
    fieldConfig:
      defaults: {min: 0}
      overrides:
        - matcher: {id: byName, options: failure}
          properties: [{id: color, value: {mode: fixed, fixedColor: red}}]
        - matcher: {id: byName, options: success}
          properties: [{id: color, value: {mode: fixed, fixedColor: green}}]
    targets:
      - refId: A
        expr: 60 * sum by (result) (rate(opnsense_lb_passes_total{namespace="$namespace", job="$job"}[$__rate_interval]))
        legendFormat: "{{result}}"

  - id: 12
    title: Pass duration
    description: The 95th percentile is an estimate from the histogram's buckets.
    type: timeseries
    gridPos: {x: 8, "y": 19, w: 8, h: 8}
    datasource: *prometheus
    interval: *longerThanAQuietSpell
    fieldConfig:
      defaults: {unit: s, min: 0}
    targets:
      - refId: A
        expr: >-
          sum(rate(opnsense_lb_pass_duration_seconds_sum{namespace="$namespace", job="$job"}[$__rate_interval]))
          / sum(rate(opnsense_lb_pass_duration_seconds_count{namespace="$namespace", job="$job"}[$__rate_interval]))
        legendFormat: mean
      - refId: B
        expr: >-
          histogram_quantile(0.95,
          sum by (le) (rate(opnsense_lb_pass_duration_seconds_bucket{namespace="$namespace", job="$job"}[$__rate_interval])))
        legendFormat: 95th percentile

  - id: 13
    title: Firewall writes a minute
    description: Both stay at 0 while nothing changes. If they do not, something may be undoing the changes.
    type: timeseries
    gridPos: {x: 16, "y": 19, w: 8, h: 8}
    datasource: *prometheus
    interval: *longerThanAQuietSpell
    fieldConfig:
      defaults: {min: 0}
    targets:
      - refId: A
        expr: 60 * sum(rate(opnsense_lb_firewall_saves_total{namespace="$namespace", job="$job"}[$__rate_interval]))
        legendFormat: saves
      - refId: B
        expr: 60 * sum(rate(opnsense_lb_firewall_applies_total{namespace="$namespace", job="$job"}[$__rate_interval]))
        legendFormat: passes that applied

  # Every replica checks the nodes, but only what the leader sees moves traffic.
  - id: 14
    title: Nodes by health
    description: As the leader sees them. It needs the setting health_checks.
    type: timeseries
    gridPos: {x: 0, "y": 27, w: 8, h: 8}
    datasource: *prometheus
    fieldConfig: *counts
    targets:
      - refId: A
        expr: >-
          count by (state) (max by (node, state) (opnsense_lb_node_health{namespace="$namespace", job="$job"}
          and on (instance) opnsense_lb_leader{namespace="$namespace", job="$job"} == 1))
        legendFormat: "{{state}}"

  - id: 15
    title: Nodes that are not alive
    description: Dead and draining nodes are taken out. In the other states, a node keeps its traffic.
    type: table
    gridPos: {x: 8, "y": 27, w: 8, h: 8}
    datasource: *prometheus
    fieldConfig:
      defaults: {noValue: None}
    transformations:
      - id: organize
        options:
          excludeByName: {Time: true, Value: true}
          renameByName: {node: Node, state: State}
    targets:
      - refId: A
        instant: true
        format: table
        expr: >-
          max by (node, state) (opnsense_lb_node_health{namespace="$namespace", job="$job", state!="alive"}
          and on (instance) opnsense_lb_leader{namespace="$namespace", job="$job"} == 1)

  - id: 16
    title: Node failures a minute
    description: How often a node became dead or draining. It also counts failures that began and ended between two scrapes.
    type: timeseries
    gridPos: {x: 16, "y": 27, w: 8, h: 8}
    datasource: *prometheus
    interval: *longerThanAQuietSpell
    fieldConfig:
      defaults: {min: 0}
    targets:
      - refId: A
        expr: >-
          60 * max(rate(opnsense_lb_node_failures_total{namespace="$namespace", job="$job"}[$__rate_interval])
          and on (instance) opnsense_lb_leader{namespace="$namespace", job="$job"} == 1)
        legendFormat: failures
