{{/* The pod of both modes. It meets the Pod Security level `restricted`. */}}
{{- define "opnsense-lb.pod" -}}
{{- $isLoop := eq .Values.mode "Deployment" -}}
metadata:
  labels:
    {{- include "opnsense-lb.podLabels" . | nindent 4 }}
  annotations:
    checksum/settings: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
    {{- with .Values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: {{ include "opnsense-lb.name" . | quote }}
  restartPolicy: {{ ternary "Always" "Never" $isLoop }}
  {{- /* A pass gets 30 s to finish, and the Leases are released after that. */}}
  terminationGracePeriodSeconds: 45
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: opnsense-lb
      image: {{ include "opnsense-lb.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        - {{ ternary "run" "once" $isLoop }}
        - --config=/etc/opnsense-lb/settings.yml
        {{- if $isLoop }}
        - --log-format={{ .Values.logFormat }}
        - --metrics-address=:8080
        - --probe-address=:8081
        {{- end }}
      env:
        - name: TMPDIR
          value: /tmp
        {{- /* It gives these settings the highest rank. */}}
        - name: OPNSENSE_LB_CHART
          value: "true"
        {{- if .Values.caCertificate }}
        - name: OPNSENSE_CA_FILE
          value: /etc/opnsense-lb/ca.pem
        {{- end }}
        {{- if $isLoop }}
        {{- /* A standby leads early if it finds the leader's node dead. */}}
        - name: OPNSENSE_LB_NODE
          valueFrom:
            fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $isLoop }}
      ports:
        - name: metrics
          containerPort: 8080
        - name: probes
          containerPort: 8081
      startupProbe:
        httpGet: {path: /healthz, port: probes}
        periodSeconds: 2
        failureThreshold: 60
      livenessProbe:
        httpGet: {path: /healthz, port: probes}
        periodSeconds: 20
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: probes}
        timeoutSeconds: 5
      {{- end }}
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - name: settings
          mountPath: /etc/opnsense-lb
          readOnly: true
        - name: scratch
          mountPath: /tmp
  volumes:
    - name: settings
      configMap:
        name: {{ include "opnsense-lb.name" . | quote }}
    - name: scratch
      emptyDir:
        sizeLimit: 64Mi
  {{- if $isLoop }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      {{- if semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version }}
      {{- /* Otherwise the old pods count during an upgrade, and both new ones may land on one node. */}}
      matchLabelKeys: [pod-template-hash]
      {{- end }}
      labelSelector:
        matchLabels:
          {{- include "opnsense-lb.selector" . | nindent 10 }}
  {{- end }}
  {{- with .Values.imagePullSecrets | default (.Values.global | default dict).imagePullSecrets }}
  imagePullSecrets:
    {{- /* Charts write the global ones either as names or as on a pod. */}}
    {{- range . }}
    - {{ ternary (dict "name" .) . (kindIs "string" .) | toJson }}
    {{- end }}
  {{- end }}
  {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" "hostAliases" "dnsPolicy" "dnsConfig" }}
  {{- if $value }}
  {{- dict $field $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}
