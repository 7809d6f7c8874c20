{{/* The name that peers expect in a half's certificate. The role may also be "operator" or "writer". */}}
{{- define "gapless.certificateName" -}}
{{- $default := printf "%s.%s.svc" (include "gapless.name" .) .root.Release.Namespace -}}
{{- dig .role "tls" "name" "" .root.Values.AsMap | default $default -}}
{{- end }}

{{/* All names of a generated certificate, in JSON: each by which the cluster's DNS leads to the half. */}}
{{- define "gapless.certificateNames" -}}
{{- $names := list (include "gapless.certificateName" .) -}}
{{- if has .role (list "parent" "child") -}}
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
  {{- range $domain := list $namespace (print $namespace ".svc") (print $namespace ".svc." .root.Values.clusterDomain) -}}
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

{{/* The ca.crt of a half's tls.existingSecret. Empty where the chart cannot see it. */}}
{{- define "gapless.existingAuthority" -}}
{{- $name := (get .root.Values .role).tls.existingSecret -}}
{{- lookup "v1" "Secret" .root.Release.Namespace $name | dig "data" "ca.crt" "" | b64dec -}}
{{- end }}

{{- define "gapless.generatesCertificates" -}}
{{- if not .Values.insecure -}}
{{- range $role := include "gapless.roles" . | splitList " " -}}
{{- if not (get $.Values $role).tls.existingSecret }}true{{ end -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Sets .authority to the one that the cluster has, or to a new one that all templates then share. */}}
{{- define "gapless.loadAuthority" -}}
{{- if not (hasKey . "authority") -}}
  {{- $name := print (include "gapless.fullname" .) "-ca" -}}
  {{- with (lookup "v1" "Secret" .Release.Namespace $name).data -}}
    {{- $_ := set $ "authority" (buildCustomCert (get . "tls.crt") (get . "tls.key")) -}}
  {{- else -}}
    {{- $_ := set $ "authority" (genCAWithKey $name (int .Values.tls.days) (genPrivateKey "ecdsa")) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Likewise sets .tokens, by name. It lacks those that the user keeps and the chart cannot see. */}}
{{- define "gapless.loadTokens" -}}
{{- if not (hasKey . "tokens") -}}
  {{- $_ := set . "tokens" dict -}}
  {{- with $name := include "gapless.tokenSecret" . -}}
    {{- $stored := (lookup "v1" "Secret" $.Release.Namespace $name).data | default dict -}}
    {{- range $token, $_ := include "gapless.tokenRights" $ | fromYaml -}}
      {{- $text := get $stored $token | b64dec | trimPrefix "\ufeff" | trim -}}
      {{- if not $.Values.tokens.existingSecret }}{{ $text = $text | default (randAlphaNum 43) }}{{ end -}}
      {{- if $text }}{{ $_ := set $.tokens $token $text }}{{ end -}}
    {{- end -}}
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
replay. The children share a certificate, so it has no right at a child, and at a parent it counts only
on a stream that the parent has dialled and confined to the name of that pod's node.
*/}}
{{- define "gapless.tokenFile" -}}
{{- $values := .root.Values -}}
{{- $lines := list -}}
{{- $callers := dict "operator" "admin,read" -}}
{{- if eq .role "parent" -}}
  {{- $lines = append $lines (printf "cert:%s rights=sibling,delete" (include "gapless.certificateName" .)) -}}
  {{- /* For gaplessctl in a parent's pod. It shows nothing that a sibling may not take. */ -}}
  {{- $_ := set $callers "parent" "read" -}}
  {{- if $values.child.enabled -}}
    {{- $lines = append $lines (printf "cert:%s rights=supply dialled" (include "gapless.certificateName" (dict "root" .root "role" "child"))) -}}
  {{- end -}}
{{- else -}}
  {{- $parent := $values.child.upstream.name | default (include "gapless.certificateName" (dict "root" .root "role" "parent")) -}}
  {{- $lines = append $lines (printf "cert:%s rights=pull,delete" $parent) -}}
  {{- $_ := set $callers "writer" "write" -}}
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
{{- /* The user's own lines for one of these callers replace the chart's. */ -}}
{{- $given := (get $values .role).credentials -}}
{{- range $caller, $rights := $callers -}}
  {{- $credential := print "cert:" (include "gapless.certificateName" (dict "root" $.root "role" $caller)) -}}
  {{- if not (contains (print "\n" $credential " ") (print "\n" (join "\n" $given) | lower)) -}}
    {{- $lines = append $lines (print $credential " rights=" $rights) -}}
  {{- end -}}
{{- end -}}
{{- $lines = concat $lines $given -}}
{{- include "gapless.checkTokenFile" (dict "role" .role "lines" $lines) -}}
{{- join "\n" $lines -}}
{{- end }}
