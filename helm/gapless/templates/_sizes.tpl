{{/* A Kubernetes quantity in whole MiB. The services' own units, such as GiB, are taken too. */}}
{{- define "gapless.mebibytes" -}}
{{- $bytes := dict "" 1 "k" 1e3 "K" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 "Pi" 1125899906842624 -}}
{{- $text := toString . | trimSuffix "B" -}}
{{- $unit := regexFind "[A-Za-z]*$" $text -}}
{{- divf (mulf (trimSuffix $unit $text) (get $bytes $unit)) 1048576 | floor | int64 -}}
{{- end }}

{{/* A size that lacks its unit would round down to 0, which means no cap, so small ones are refused. */}}
{{- define "gapless.maxDisk" -}}
{{- $storage := (get .root.Values .role).storage -}}
{{- $given := toString $storage.maxDisk -}}
{{- $cap := div (mul (include "gapless.mebibytes" $storage.size) 4) 5 -}}
{{- if lt $cap 16 -}}
  {{- fail (printf "%s.storage.size is %v, but must be at least 20Mi" .role $storage.size) -}}
{{- end -}}
{{- if $given -}}
  {{- $cap = include "gapless.mebibytes" $given | int64 -}}
  {{- if and (lt $cap 16) (regexMatch "[1-9]" $given) -}}
    {{- fail (printf "%s.storage.maxDisk is %s, but must be at least 16Mi, or 0 for no cap" .role $given) -}}
  {{- end -}}
{{- end -}}
{{- $cap }}MiB
{{- end }}

{{/* The half's resources, with the memory that its settings need. docs/kubernetes.md has the sum. */}}
{{- define "gapless.resources" -}}
{{- $values := .root.Values -}}
{{- $memory := (get $values .role).memory -}}
{{- $steady := 0 -}}
{{- $burst := add 288 (div $memory.maxReadSamples 65536) -}}
{{- if eq .role "parent" -}}
  {{- $steady = add 128 (div (mul $memory.series 2) 1024) -}}
  {{- $burst = add $burst $memory.backfillBudgetMiB (mul $memory.children $memory.bufferMiB) -}}
{{- else -}}
  {{- $parents := len $values.child.upstream.addresses | default $values.parent.copies -}}
  {{- $steady = add 32 (div (mul $memory.series 8) 1024) -}}
  {{- $burst = add $burst (mul $parents $memory.bufferMiB) -}}
{{- end -}}
{{- $limit := add $steady $burst -}}
{{- $given := (get $values .role).resources -}}
{{- with dig "limits" "memory" "" $given -}}
  {{- if lt (include "gapless.mebibytes" . | int64) $limit -}}
    {{- fail (printf "%s.resources.limits.memory is %v, but the settings of %s.memory need %dMi: lower those, or raise it" $.role . $.role $limit) -}}
  {{- end -}}
{{- end -}}
{{- $limit = max $limit (dig "requests" "memory" "0Mi" $given | include "gapless.mebibytes") -}}
{{- $needed := dict "requests" (dict "memory" (printf "%dMi" $steady)) "limits" (dict "memory" (printf "%dMi" $limit)) -}}
{{- mergeOverwrite $needed $given | toYaml -}}
{{- end }}
