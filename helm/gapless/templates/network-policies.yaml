{{- include "gapless.fillValues" . }}
{{- if .Values.networkPolicy.enabled }}
{{- range $role := include "gapless.roles" . | splitList " " | compact }}
{{- $half := dict "root" $ "role" $role }}
{{- $allow := deepCopy (get $.Values $role).allow }}
{{- if eq $role "child" }}
  {{- /* Without credentials, whoever reaches the gRPC port could administer the child too. */}}
  {{- if and $.Values.child.otlp.enabled (not $.Values.insecure) }}
    {{- $_ := set $allow "grpc" (concat $allow.grpc $allow.http | uniq | deepCopy) }}
  {{- end }}
  {{- /* A child is shown its callers' tokens, so it must not reach another child. */}}
  {{- $noChild := dict "key" "gapless/child-of" "operator" "NotIn" "values" (list (include "gapless.fullname" $)) }}
  {{- range $peer := concat $allow.grpc $allow.http }}
    {{- if not $peer.ipBlock }}
      {{- $pods := $peer.podSelector | default dict }}
      {{- $_ := set $pods "matchExpressions" (append ($pods.matchExpressions | default list) $noChild) }}
      {{- $_ := set $peer "podSelector" $pods }}
    {{- end }}
  {{- end }}
{{- end }}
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
