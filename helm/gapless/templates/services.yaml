{{- include "gapless.fillValues" . }}
{{- range $role := include "gapless.roles" . | splitList " " | compact }}
{{- range $suffix := list "" "-headless" }}
{{- $half := dict "root" $ "role" $role "suffix" $suffix }}
{{- if $suffix }}{{ $_ := set $half "labels" (dict "gapless/service" "headless") }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gapless.metadata" $half | nindent 2 }}
spec:
  {{- if $suffix }}
  clusterIP: None
  # A parent drops a child whose address goes, and a slow probe is no reason for that.
  publishNotReadyAddresses: true
  {{- else if eq (include "gapless.kind" $half) "DaemonSet" }}
  # A writer reaches the child of its own node.
  internalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "gapless.selectorLabels" $half | nindent 4 }}
  ports:
    - name: grpc
      port: {{ include "gapless.grpcPort" $half }}
      targetPort: grpc
    - name: http
      port: {{ include "gapless.httpPort" $half }}
      targetPort: http
    {{- if and (eq $role "child") (not $suffix) $.Values.child.otlp.enabled }}
    - name: otlp-grpc
      port: 4317
      targetPort: grpc
    - name: otlp-http
      port: 4318
      targetPort: http
    {{- end }}
{{- end }}
{{- end }}
