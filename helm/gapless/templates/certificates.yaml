{{- /*
What the cluster already has is kept. A certificate is issued again when its Secret is gone, or its
names or its authority have changed. Both halves get one even when only one is enabled, so that a
rollback to before the other was added does not delete it.
*/}}
{{- include "gapless.fillValues" . }}
{{- $ca := dict }}
{{- if include "gapless.generatesCertificates" . }}
{{- include "gapless.loadAuthority" . }}
{{- $ca = .authority }}
# No pod mounts this one.
apiVersion: v1
kind: Secret
metadata:
  {{- include "gapless.metadata" (dict "root" . "role" "ca") | nindent 2 }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $ca.Cert }}
  tls.key: {{ b64enc $ca.Key }}
{{- range $role := list "parent" "child" "operator" "writer" }}
{{- $half := dict "root" $ "role" $role "suffix" "-tls" }}
{{- $names := include "gapless.certificateNames" $half | fromJsonArray }}
{{- $secret := lookup "v1" "Secret" $.Release.Namespace (print (include "gapless.name" $half) "-tls") }}
{{- $data := $secret.data | default dict }}
{{- $hasNames := eq (dig "metadata" "annotations" "gapless/names" "" $secret) (join "," $names) }}
{{- if not (and $hasNames (eq (get $data "ca.crt") (b64enc $ca.Cert))) }}
  {{- $issued := genSignedCertWithKey (print "gapless-" $role) nil $names (int $.Values.tls.days) $ca (genPrivateKey "ecdsa") }}
  {{- $data = dict "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) "ca.crt" (b64enc $ca.Cert) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "gapless.metadata" $half | nindent 2 }}
  annotations:
    gapless/names: {{ join "," $names | quote }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
{{- if and .Values.child.upstream.ca (not .Values.insecure) }}
---
# The children trust their parents' authority, and their own for the operator's and the writers' certificates.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gapless.metadata" (dict "root" . "role" "child" "suffix" "-trust") | nindent 2 }}
{{- $own := $ca.Cert | default "" }}
{{- if .Values.child.tls.existingSecret }}
  {{- $own = include "gapless.existingAuthority" (dict "root" . "role" "child") }}
{{- end }}
data:
  ca.crt: {{ print (trim .Values.child.upstream.ca | trimPrefix "\ufeff") "\n" $own | toJson }}
{{- end }}
