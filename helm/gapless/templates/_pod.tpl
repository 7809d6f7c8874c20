{{- define "gapless.podBasics" -}}
automountServiceAccountToken: false
# These would be variables that start with GAPLESS_.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A hook's pod goes where the parents may, or without any, where the children may. */}}
{{- define "gapless.hookPlacement" -}}
{{- $own := ternary .Values.parent .Values.child .Values.parent.enabled -}}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
affinity: {{ pick $own.affinity "nodeAffinity" | toJson }}
{{- end }}

{{/* Ends within `capabilities`, so that an `add` can follow. */}}
{{- define "gapless.containerBasics" -}}
image: {{ include "gapless.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/*
The files that a child reads, and their places on the node. The whole of /proc would lead to the
files of other pods of the same user, and its net/dev would be the pod's own.
*/}}
{{- define "gapless.procFiles" -}}
stat: /proc/stat
meminfo: /proc/meminfo
loadavg: /proc/loadavg
diskstats: /proc/diskstats
net/dev: /proc/1/net/dev
1/mountinfo: /proc/1/mountinfo
1/net/snmp: /proc/1/net/snmp
1/net/netstat: /proc/1/net/netstat
1/net/sockstat: /proc/1/net/sockstat
{{- end }}

{{/* By the name of each volume, what it shows under /etc/gapless. All but the config is reloaded. */}}
{{- define "gapless.fileVolumes" -}}
{{- $upstream := .root.Values.child.upstream -}}
config:
  emptyDir: {}
{{- with .root.Values.child.enrolmentSecret }}
enrolment:
  secret:
    secretName: {{ quote . }}
    defaultMode: 288
    items: [{key: enrolment, path: enrolment}]
{{- end }}
{{- if not .root.Values.insecure }}
tls:
  secret:
    secretName: {{ include "gapless.tlsSecret" . | quote }}
    defaultMode: 288 # 0440
credentials:
  secret:
    secretName: {{ include "gapless.name" . }}-credentials
    defaultMode: 288
{{- if $upstream.ca }}
trust:
  configMap:
    name: {{ include "gapless.name" . }}-trust
{{- end }}
{{- if $upstream.tokenSecret }}
upstream:
  secret:
    secretName: {{ quote $upstream.tokenSecret }}
    defaultMode: 288
    items:
      - key: {{ quote $upstream.tokenKey }}
        path: token
{{- end }}
{{- end }}
{{- end }}

{{/* Empty unless the half asks Kubernetes's API: a parent for its children, or a child for pods. */}}
{{- define "gapless.callsKubernetes" -}}
{{- if eq .role "parent" -}}
  {{- if .root.Values.child.enabled }}true{{ end -}}
{{- else -}}
  {{- if include "gapless.kubernetesSdConfigs" .root | fromJsonArray }}true{{ end -}}
{{- end -}}
{{- end }}

{{/* The variables of a service's container, as a list. */}}
{{- define "gapless.env" -}}
{{- $given := (get .root.Values .role).env -}}
{{- $names := list -}}
{{- range $given }}{{ $names = append $names .name }}{{ end -}}
{{- range $name, $field := dict "POD_NAME" "metadata.name" "NODE_NAME" "spec.nodeName" }}
{{- if not (has $name $names) }}
- name: {{ $name }}
  valueFrom: {fieldRef: {fieldPath: {{ $field }}}}
{{- end }}
{{- end }}
{{- if and (eq .role "parent") (not .root.Values.insecure) }}
{{- range $name, $value := dict "CA" "/etc/gapless/tls/ca.crt" "CERT" "/etc/gapless/tls/tls.crt" "KEY" "/etc/gapless/tls/tls.key" "SERVER_NAME" (include "gapless.certificateName" .) }}
{{- if not (has (print "GAPLESSCTL_TLS_" $name) $names) }}
- {name: GAPLESSCTL_TLS_{{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- end }}
{{- with $given }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The mounts of a service's container, as a list. */}}
{{- define "gapless.mounts" -}}
- name: data
  mountPath: /data
{{- range $name, $_ := include "gapless.fileVolumes" . | fromYaml }}
- name: {{ $name }}
  mountPath: /etc/gapless/{{ $name }}
  readOnly: true
{{- end }}
{{- if include "gapless.callsKubernetes" . }}
- name: service-account
  mountPath: /var/run/secrets/kubernetes.io/serviceaccount
  readOnly: true
{{- end }}
{{- if eq (include "gapless.kind" .) "DaemonSet" }}
{{- range $file, $_ := include "gapless.procFiles" . | fromYaml }}
- name: proc-{{ base $file }}
  mountPath: /host/proc/{{ $file }}
  readOnly: true
{{- end }}
{{- end }}
{{- with (get .root.Values .role).volumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "gapless.podTemplate" -}}
{{- $own := get .root.Values .role -}}
{{- $isDaemon := eq (include "gapless.kind" .) "DaemonSet" -}}
{{- $files := include "gapless.fileVolumes" . | fromYaml -}}
{{- $procFiles := ternary (include "gapless.procFiles" . | fromYaml) dict $isDaemon -}}
{{- $scheme := ternary "HTTP" "HTTPS" .root.Values.insecure -}}
{{- $labels := include "gapless.selectorLabels" . | fromYaml -}}
{{- /* One label for the NetworkPolicy, since a selector cannot rule out a combination of them. */ -}}
{{- if eq .role "child" }}{{ $_ := set $labels "gapless/child-of" (include "gapless.fullname" .root) }}{{ end -}}
metadata:
  labels:
    {{- merge $labels $own.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge dict $own.podAnnotations (dict "kubectl.kubernetes.io/default-container" .role) | toYaml | nindent 4 }}
spec:
  {{- include "gapless.podBasics" .root | nindent 2 }}
  serviceAccountName: {{ include "gapless.name" . }}
  # The API server would fill this in, and keep it through a rollback to a chart with no account.
  serviceAccount: {{ include "gapless.name" . }}
  {{- if eq .role "child" }}
  # A stop takes up to 4.5 s after the handover.
  terminationGracePeriodSeconds: {{ add $own.drainSeconds 10 }}
  {{- end }}
  {{- range $key, $value := pick $own "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if not (or $isDaemon $own.affinity) }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                {{- include "gapless.selectorLabels" . | nindent 16 }}
  {{- end }}
  initContainers:
    {{- include "gapless.configWriter" . | nindent 4 }}
  {{- if and $isDaemon $own.storage.chown }}
    # The kubelet creates a hostPath for root, and fsGroup does not apply to it.
    - name: own-data
      command: [bash, -c, {{ include "gapless.script" (dict "root" .root "name" "own-data") }}, own-data, /data]
      {{- include "gapless.containerBasics" .root | nindent 6 }}
          add: [CHOWN, FOWNER]
        runAsNonRoot: false
        runAsUser: 0
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 32Mi}
      volumeMounts:
        - name: data
          mountPath: /data
  {{- end }}
  containers:
    - name: {{ .role }}
      command: [gapless-{{ .role }}]
      args:
        {{- include "gapless.flags" . | nindent 8 }}
      {{- include "gapless.containerBasics" .root | nindent 6 }}
      env:
        {{- include "gapless.env" . | trim | nindent 8 }}
      ports:
        - name: grpc
          containerPort: {{ include "gapless.grpcPort" . }}
        - name: http
          containerPort: {{ include "gapless.httpPort" . }}
      # /healthz answers while the store opens or is repaired, however long that takes.
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 20
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 5
        timeoutSeconds: 5
      resources:
        {{- include "gapless.resources" . | nindent 8 }}
      volumeMounts:
        {{- include "gapless.mounts" . | nindent 8 }}
  volumes:
    {{- range $name, $source := $files }}
    - name: {{ $name }}
      {{- toYaml $source | nindent 6 }}
    {{- end }}
    {{- if include "gapless.callsKubernetes" . }}
    # Kubernetes would mount its own into the init containers too.
    - name: service-account
      projected:
        defaultMode: 288
        sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt}
          - downwardAPI:
              items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
    {{- end }}
    {{- range $file, $path := $procFiles }}
    - name: proc-{{ base $file }}
      hostPath: {path: {{ $path }}, type: File}
    {{- end }}
    {{- if $isDaemon }}
    - name: data
      hostPath:
        path: {{ $own.storage.hostPath | default (printf "/var/lib/gapless/%s/%s" .root.Release.Namespace (include "gapless.fullname" .root)) | quote }}
        type: {{ ternary "DirectoryOrCreate" "Directory" $own.storage.chown }}
    {{- end }}
    {{- with $own.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
