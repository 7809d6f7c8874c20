{{- include "gapless.fillValues" . }}
{{- if not .Values.insecure }}
{{- $hashes := .Values.tokens.sha256 }}
{{- if not $hashes }}
{{- include "gapless.loadTokens" . }}
{{- $hashes = dict }}
{{- $name := include "gapless.tokenSecret" . }}
{{- range $token, $text := .tokens }}{{ $_ := set $hashes $token (sha256sum $text) }}{{ end }}
{{- if not $hashes }}
  {{- fail (printf "tokens.existingSecret: found no Secret %s with a key such as parent-admin in namespace %s. Without a cluster to look in, as under `helm template`, give tokens.sha256" $name .Release.Namespace) }}
{{- end }}
{{- if not .Values.tokens.existingSecret }}
# No parent or child mounts this one.
apiVersion: v1
kind: Secret
metadata:
  {{- include "gapless.metadata" (dict "root" . "role" "tokens") | nindent 2 }}
data:
  {{- range $token, $text := .tokens }}
  {{ $token }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
{{- end }}
{{- range $role := include "gapless.roles" . | splitList " " }}
{{- $half := dict "root" $ "role" $role "suffix" "-credentials" "hashes" $hashes }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "gapless.metadata" $half | nindent 2 }}
data:
  token-file: {{ print (include "gapless.tokenFile" $half) "\n" | b64enc }}
{{- end }}
{{- end }}
