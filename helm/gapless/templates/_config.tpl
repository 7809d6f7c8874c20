{{/*
An init container that writes the half's config files. The text is part of the pod, so a pod keeps the
config that it was made with, and a bad one stops the rollout at the first pod. A shared ConfigMap
would reach the others too. An annotation would do, but log shippers copy those into every line.
*/}}
{{- define "gapless.configWriter" -}}
- name: write-config
  command: [bash, -c, {{ include "gapless.script" (dict "root" .root "name" "write-config") }}, write-config]
  args:
    {{- include "gapless.configWords" . | nindent 4 }}
  {{- include "gapless.containerBasics" .root | nindent 2 }}
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 32Mi}
  volumeMounts:
    - name: config
      mountPath: /etc/gapless/config
{{- end }}

{{/* The arguments of files/write-config.sh: one for each line, since Linux allows an argument 128 KiB. */}}
{{- define "gapless.configWords" -}}
{{- $lines := list "/etc/gapless/config/config.toml" (include "gapless.configFile" . | trim) -}}
{{- if eq .role "child" -}}
  {{- with include "gapless.scrapeConfig" .root -}}
    {{- $lines = concat $lines (list "/etc/gapless/config/prometheus.yml" .) -}}
  {{- end -}}
{{- end -}}
{{- range join "\n" $lines | replace "$" "$$" | splitList "\n" }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Also takes the "name" of a script in files/, and gives it as an argument. The kubelet reads $$ as $. */}}
{{- define "gapless.script" -}}
{{- .root.Files.Get (printf "files/%s.sh" .name) | replace "$" "$$" | toJson -}}
{{- end }}

{{/* A half's config file. Helm's own toToml would write each number of a values file as a float. */}}
{{- define "gapless.configFile" -}}
{{- range $key, $value := (get .root.Values .role).config -}}
{{ toJson $key }} = {{ include "gapless.toml" $value }}
{{ end -}}
{{- end }}

{{- define "gapless.toml" -}}
{{- $items := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- $items = append $items (printf "%s = %s" (toJson $key) (include "gapless.toml" $value)) -}}
  {{- end -}}
  {{- printf "{%s}" (join ", " $items) -}}
{{- else if kindIs "slice" . -}}
  {{- range . }}{{ $items = append $items (include "gapless.toml" .) }}{{ end -}}
  {{- printf "[%s]" (join ",\n" $items) -}}
{{- else -}}
  {{- toJson . -}}
{{- end -}}
{{- end }}
