{{/* The name that peers expect in a half's certificate. The role may also be "operator". */}}
{{- define "gapless.certificateName" -}}
{{- $default := printf "%s.%s.svc" (include "gapless.name" .) .root.Release.Namespace -}}
{{- dig .role "tls" "name" "" .root.Values.AsMap | default $default -}}
{{- end }}

{{/* All names of a generated certificate, in JSON: each by which the cluster's DNS leads to the half. */}}
{{- define "gapless.certificateNames" -}}
{{- $names := list (include "gapless.certificateName" .) -}}
{{- if ne .role "operator" -}}
  {{- $own := get .root.Values .role -}}
  {{- $service := include "gapless.name" . -}}
  {{- $headless := print $service "-headless" -}}
  {{- $services := list $service $headless -}}
  {{- /*
  Clients refuse a wildcard before a single label, so the shortest names are listed pod by pod. They go
  in eights, which spares most scaling a new certificate, and stop at 128, which keeps it within the
  size that clients take.
  */ -}}
  {{- if eq (include "gapless.kind" .) "StatefulSet" -}}
    {{- range $index := div (add $own.replicas 7) 8 | mul 8 | min 128 | int | until -}}
      {{- $names = append $names (printf "%s-%d.%s" $service $index $headless) -}}
      {{- if dig "external" "enabled" false $own -}}
        {{- $services = append $services (printf "%s-%d" $service $index) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- $names = concat $names $services -}}
  {{- $namespace := .root.Release.Namespace -}}
  {{- /* `helm upgrade --reuse-values` gives no default for a value that the last chart lacked. */ -}}
  {{- $cluster := .root.Values.clusterDomain | default "cluster.local" -}}
  {{- range $domain := list $namespace (print $namespace ".svc") (print $namespace ".svc." $cluster) -}}
    {{- range append $services (print "*." $headless) -}}
      {{- $names = append $names (print . "." $domain) -}}
    {{- end -}}
  {{- end -}}
  {{- /* For the status page, through `kubectl port-forward`. */ -}}
  {{- if eq .role "parent" }}{{ $names = append $names "localhost" }}{{ end -}}
  {{- $names = concat $names $own.tls.extraNames -}}
{{- end -}}
{{- uniq $names | toJson -}}
{{- end }}

{{- define "gapless.tlsSecret" -}}
{{- (get .root.Values .role).tls.existingSecret | default (print (include "gapless.name" .) "-tls") -}}
{{- end }}

{{- define "gapless.generatesCertificates" -}}
{{- if not .Values.insecure -}}
{{- range $role := include "gapless.roles" . | splitList " " -}}
{{- if not (get $.Values $role).tls.existingSecret }}true{{ end -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Empty when the chart knows only hashes. */}}
{{- define "gapless.tokenSecret" -}}
{{- if .Values.insecure -}}
{{- else if or .Values.tokens.existingSecret .Values.tokens.sha256 -}}
{{- .Values.tokens.existingSecret -}}
{{- else -}}
{{- include "gapless.fullname" . }}-tokens
{{- end -}}
{{- end }}

{{- define "gapless.tokenRights" -}}
parent-admin: admin,read
parent-read: read
parent-supply: supply
child-admin: admin,read
child-write: write
{{- end }}

{{/*
Also takes "hashes", by token. Peers prove themselves by certificate, which the other side cannot
replay, and a child's certificate has no right at a child.
*/}}
{{- define "gapless.tokenFile" -}}
{{- $values := .root.Values -}}
{{- $lines := list -}}
{{- if eq .role "parent" -}}
  {{- if $values.child.enabled -}}
    {{- $lines = append $lines (printf "cert:%s rights=supply" (include "gapless.certificateName" (dict "root" .root "role" "child"))) -}}
  {{- end -}}
{{- else -}}
  {{- $parent := $values.child.upstream.name | default (include "gapless.certificateName" (dict "root" .root "role" "parent")) -}}
  {{- $lines = append $lines (printf "cert:%s rights=pull,delete" $parent) -}}
  {{- $lines = append $lines (printf "cert:%s rights=admin,read" (include "gapless.certificateName" (dict "root" .root "role" "operator"))) -}}
{{- end -}}
{{- /* One token may stand for several, and the services refuse a right that is given twice. */ -}}
{{- $byHash := dict -}}
{{- range $token, $rights := include "gapless.tokenRights" . | fromYaml -}}
  {{- if and (hasPrefix $.role $token) (hasKey $.hashes $token) -}}
    {{- $hash := get $.hashes $token -}}
    {{- $_ := set $byHash $hash (concat (get $byHash $hash | default list) (splitList "," $rights)) -}}
  {{- end -}}
{{- end -}}
{{- range $hash, $rights := $byHash -}}
  {{- $lines = append $lines (printf "sha256:%s rights=%s" $hash (uniq $rights | join ",")) -}}
{{- end -}}
{{- $lines = concat $lines (get $values .role).credentials -}}
{{- if not $lines -}}
  {{- fail "the parents would accept no credential: give a parent's token in tokens, or set parent.credentials" -}}
{{- end -}}
{{- if eq .role "parent" -}}
  {{- $lines = append $lines (printf "cert:%s rights=sibling,delete" (include "gapless.certificateName" .)) -}}
{{- end -}}
{{- include "gapless.checkTokenFile" (dict "role" .role "lines" $lines) -}}
{{- join "\n" $lines -}}
{{- end }}
