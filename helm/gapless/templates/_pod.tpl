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

{{- define "gapless.podTemplate" -}}
{{- $own := get .root.Values .role -}}
{{- $isDaemon := eq (include "gapless.kind" .) "DaemonSet" -}}
{{- $files := include "gapless.fileVolumes" . | fromYaml -}}
{{- $procFiles := ternary (include "gapless.procFiles" . | fromYaml) dict $isDaemon -}}
{{- $scheme := ternary "HTTP" "HTTPS" .root.Values.insecure -}}
{{- $ownVariables := list -}}
{{- range $own.env }}{{ $ownVariables = append $ownVariables .name }}{{ end -}}
metadata:
  labels:
    {{- merge (include "gapless.selectorLabels" . | fromYaml) $own.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge dict $own.podAnnotations (dict "kubectl.kubernetes.io/default-container" .role) | toYaml | nindent 4 }}
spec:
  {{- include "gapless.podBasics" .root | nindent 2 }}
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
      command: [install, --directory, --owner=65532, --group=65532, --mode=0700, /data]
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
        {{- range $name, $field := dict "POD_NAME" "metadata.name" "NODE_NAME" "spec.nodeName" }}
        {{- if not (has $name $ownVariables) }}
        - name: {{ $name }}
          valueFrom: {fieldRef: {fieldPath: {{ $field }}}}
        {{- end }}
        {{- end }}
        {{- with $own.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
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
        - name: data
          mountPath: /data
        {{- range $name, $_ := $files }}
        - name: {{ $name }}
          mountPath: /etc/gapless/{{ $name }}
          readOnly: true
        {{- end }}
        {{- range $file, $_ := $procFiles }}
        - name: proc-{{ base $file }}
          mountPath: /host/proc/{{ $file }}
          readOnly: true
        {{- end }}
        {{- with $own.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    {{- range $name, $source := $files }}
    - name: {{ $name }}
      {{- toYaml $source | nindent 6 }}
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
