{{- include "gapless.fillValues" . }}
{{- range $role := include "gapless.roles" . | splitList " " | compact }}
{{- $half := dict "root" $ "role" $role }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gapless.metadata" $half | nindent 2 }}
automountServiceAccountToken: false

{{- if include "gapless.callsKubernetes" $half }}
{{- $namespaces := list $.Release.Namespace }}
{{- $rule := dict "apiGroups" (list "discovery.k8s.io") "resources" (list "endpointslices") }}
{{- if eq $role "child" }}
  {{- $namespaces = list }}
  {{- range include "gapless.kubernetesSdConfigs" $ | fromJsonArray }}
    {{- if and (not .api_server) (has .role (list "pod" "endpoints" "endpointslice")) }}
      {{- $namespaces = $.Values.child.scrape.pods.namespaces | default (list "") }}
    {{- end }}
  {{- end }}
  {{- $rule = dict "apiGroups" (list "") "resources" (list "pods") }}
{{- end }}
{{- range $namespace := $namespaces }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- /* Releases of one name in two namespaces must not share a role. */}}
{{- $name := print $.Release.Namespace ":" (include "gapless.name" $half) }}
{{- $metadata := dict "name" $name "labels" (include "gapless.labels" $half | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - {{ set $rule "verbs" (list "list" "watch") | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "gapless.name" $half }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
{{- end }}
