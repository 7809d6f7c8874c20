{{- include "gapless.fillValues" . }}
{{- include "gapless.checkValues" . }}
{{- range $role := include "gapless.roles" . | splitList " " }}
{{- $half := dict "root" $ "role" $role }}
{{- $own := get $.Values $role }}
---
apiVersion: apps/v1
kind: {{ include "gapless.kind" $half }}
metadata:
  {{- include "gapless.metadata" $half | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gapless.selectorLabels" $half | nindent 6 }}
  template:
    {{- include "gapless.podTemplate" $half | nindent 4 }}
  {{- if eq (include "gapless.kind" $half) "StatefulSet" }}
  replicas: {{ int $own.replicas }}
  serviceName: {{ include "gapless.name" $half }}-headless
  # No pod depends on another, so none waits for another's recovery. Updates still go one by one.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote $own.storage.size }}
  {{- end }}
{{- end }}
