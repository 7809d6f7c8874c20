{{/*
A template for one half of the chart takes (dict "root" $ "role" ROLE), where ROLE is "parent" or
"child". The others take the root.
*/}}

{{/* The halves that are enabled, between blanks. */}}
{{- define "gapless.roles" -}}
{{- list (ternary "parent" "" .Values.parent.enabled) (ternary "child" "" .Values.child.enabled) | compact | join " " -}}
{{- end }}

{{/* A StatefulSet's name has 52 characters at most, and "-parent" takes 7. */}}
{{- define "gapless.fullname" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-gapless") (contains "gapless" .Release.Name) -}}
{{- $name = .Values.fullnameOverride | default $name | replace "." "-" -}}
{{- if gt (len $name) 45 -}}
{{- printf "%s-%s" (trunc 38 $name) (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "gapless.name" -}}
{{- include "gapless.fullname" .root }}-{{ .role -}}
{{- end }}

{{- define "gapless.kind" -}}
{{- ternary "StatefulSet" .root.Values.child.kind (eq .role "parent") -}}
{{- end }}

{{- define "gapless.headlessHost" -}}
{{- include "gapless.name" . }}-headless.{{ .root.Release.Namespace }}.svc
{{- end }}

{{/* The DNS name of each pod of a StatefulSet, in JSON. */}}
{{- define "gapless.podHosts" -}}
{{- $hosts := list -}}
{{- range $index := until (int (get .root.Values .role).replicas) -}}
  {{- $hosts = append $hosts (printf "%s-%d.%s" (include "gapless.name" $) $index (include "gapless.headlessHost" $)) -}}
{{- end -}}
{{- toJson $hosts -}}
{{- end }}

{{- define "gapless.grpcPort" -}}
{{- ternary 7420 7410 (eq .role "parent") -}}
{{- end }}

{{- define "gapless.httpPort" -}}
{{- ternary 7421 7411 (eq .role "parent") -}}
{{- end }}

{{- define "gapless.image" -}}
{{- .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end }}

{{- define "gapless.selectorLabels" -}}
app.kubernetes.io/name: gapless
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .role }}
{{- end }}

{{- define "gapless.labels" -}}
{{ include "gapless.selectorLabels" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" }}
{{- end }}

{{/*
Also takes a "suffix" for the name, another "namespace", and "labels", which add to the standard ones or
replace them.
*/}}
{{- define "gapless.metadata" -}}
{{- $labels := include "gapless.labels" . | fromYaml -}}
{{- range $key, $value := .labels }}{{ $_ := set $labels $key $value }}{{ end -}}
name: {{ include "gapless.name" . }}{{ .suffix | default "" }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
labels:
  {{- toYaml $labels | nindent 2 }}
{{- end }}
