{{/* What values.schema.json cannot say, or not in clear words. */}}
{{- define "gapless.checkValues" -}}
{{- $upstream := .Values.child.upstream -}}
{{- if not (regexMatch "^[a-z]" (include "gapless.fullname" .)) -}}
  {{- fail "a Service's name must start with a letter: rename the release, or set fullnameOverride" -}}
{{- else if not (include "gapless.roles" .) -}}
  {{- fail "parent.enabled and child.enabled are both false: there is nothing to install" -}}
{{- else if .Values.child.enrolmentSecret -}}
  {{- if or .Values.parent.enabled (ne .Values.child.kind "StatefulSet") (ne (int .Values.child.replicas) 1) -}}
    {{- fail "child.enrolmentSecret is the key of one child: set parent.enabled=false, child.kind=StatefulSet and child.replicas=1" -}}
  {{- else if or .Values.child.namePrefix $upstream.addresses $upstream.name $upstream.ca $upstream.tokenSecret -}}
    {{- fail "child.enrolmentSecret names the child and its parents: leave out child.namePrefix and child.upstream" -}}
  {{- end -}}
{{- else if .Values.parent.enabled -}}
  {{- if or $upstream.addresses $upstream.name $upstream.ca $upstream.tokenSecret -}}
    {{- fail "child.upstream is for children without this release's parents: set parent.enabled=false" -}}
  {{- end -}}
{{- else if not $upstream.addresses -}}
  {{- fail "without parents of their own, the children need child.upstream.addresses or child.enrolmentSecret" -}}
{{- else if not (or $upstream.name .Values.insecure) -}}
  {{- fail "child.upstream.name must give the DNS name in the parents' certificate" -}}
{{- else if not (or $upstream.ca .Values.child.tls.existingSecret .Values.insecure) -}}
  {{- fail "child.upstream.ca must give the authority that signed the parents' certificate" -}}
{{- end -}}

{{- if and .Values.parent.enabled .Values.child.enabled (not .Values.insecure) -}}
  {{- if ne (empty .Values.parent.tls.existingSecret) (empty .Values.child.tls.existingSecret) -}}
    {{- fail "give both parent.tls.existingSecret and child.tls.existingSecret, or neither: the halves must trust each other's authority" -}}
  {{- end -}}
  {{- $parent := dict "root" . "role" "parent" -}}
  {{- $child := dict "root" . "role" "child" -}}
  {{- $childNames := include "gapless.certificateNames" $child | fromJsonArray -}}
  {{- if or (eq (include "gapless.tlsSecret" $parent) (include "gapless.tlsSecret" $child)) (has (include "gapless.certificateName" $parent) $childNames) -}}
    {{- fail "parent.tls and child.tls must differ in their Secret and their names, or each child could pull the others" -}}
  {{- end -}}
{{- end -}}

{{- range $role := include "gapless.roles" . | splitList " " -}}
  {{- $flags := include "gapless.flags" (dict "root" $ "role" $role) -}}
  {{- range $key, $_ := (get $.Values $role).config -}}
    {{- if regexMatch (printf "(?m)^- --%s(=|$)" (replace "_" "-" $key | regexQuoteMeta)) $flags -}}
      {{- fail (printf "%s.config.%s would have no effect: the chart sets that flag from its other values" $role $key) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/*
Takes "role" and "lines". Every pod gets a new token file at once, with no rollout to stop a bad one,
and none could start with it. So what the services would refuse is refused here.
*/}}
{{- define "gapless.checkTokenFile" -}}
{{- $given := dict -}}
{{- range .lines -}}
  {{- $words := splitList " " . | compact -}}
  {{- $credential := first $words | lower -}}
  {{- if eq $credential (print "sha256:" (sha256sum "")) -}}
    {{- fail (printf "tokens.sha256 or %s.credentials has the hash of an empty token" $.role) -}}
  {{- end -}}
  {{- $rights := index $words 1 | trimPrefix "rights=" | replace "all" "supply,pull,sibling,delete,write,read,admin" -}}
  {{- range $right := splitList "," $rights | uniq -}}
    {{- if hasKey $given (print $credential " " $right) -}}
      {{- fail (printf "tokens and %s.credentials give %s the right %s twice" $.role $credential $right) -}}
    {{- end -}}
    {{- $_ := set $given (print $credential " " $right) true -}}
  {{- end -}}
{{- end -}}
{{- end }}
