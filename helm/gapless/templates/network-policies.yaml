{{- if .Values.networkPolicy.enabled }}
{{- range $role := include "gapless.roles" . | splitList " " | compact }}
{{- $half := dict "root" $ "role" $role }}
{{- $allow := (get $.Values $role).allow }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gapless.metadata" $half | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gapless.selectorLabels" $half | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels:
              {{- include "gapless.selectorLabels" (dict "root" $ "role" "test") | nindent 14 }}
    {{- if $.Values.parent.enabled }}
    - ports: [{port: grpc}]
      from:
        - podSelector:
            matchLabels:
              {{- include "gapless.selectorLabels" (dict "root" $ "role" "parent") | nindent 14 }}
    {{- end }}
    {{- if and (eq $role "parent") $.Values.parent.external.enabled (not $allow.grpc) }}
    # From anywhere, since a load balancer may or may not keep the caller's address.
    - ports: [{port: grpc}]
    {{- end }}
    {{- range $port, $peers := $allow }}
    {{- with $peers }}
    - ports: [{port: {{ $port }}}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
