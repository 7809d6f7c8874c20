{{- /*
Runs the new image's --check on the new config, before Helm changes anything. On a first install nothing
else of the release exists yet, so this needs none of it, and holds no credential.
*/}}
{{- include "gapless.fillValues" . }}
{{- if .Values.check.enabled }}
{{- $volumes := list }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "gapless.metadata" (dict "root" . "role" "check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-output-log-policy: hook-failed
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 280
  # A failed one stays for its log. `helm uninstall` would not remove it.
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        {{- include "gapless.selectorLabels" (dict "root" . "role" "check") | nindent 8 }}
        # A mesh's sidecar would keep the Job from ending.
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      {{- include "gapless.podBasics" . | nindent 6 }}
      {{- include "gapless.hookPlacement" . | nindent 6 }}
      containers:
        {{- range $role := include "gapless.roles" . | splitList " " | compact }}
        {{- $half := dict "root" $ "role" $role }}
        {{- $own := get $.Values $role }}
        {{- $volumes = append $volumes (dict "name" $role "emptyDir" dict) }}
        {{- $mounted := dict }}
        {{- range $index, $volume := $own.volumes }}
          {{- with include "gapless.optionalSource" $volume | fromJson }}
            {{- $_ := set $mounted $volume.name (print $role "-" $index) }}
            {{- $volumes = append $volumes (set . "name" (get $mounted $volume.name)) }}
          {{- end }}
        {{- end }}
        - name: {{ $role }}
          command: [bash, -c, {{ include "gapless.script" (dict "root" $ "name" "write-config") }}, write-config]
          args:
            {{- include "gapless.configWords" $half | nindent 12 }}
            - --
            - bash
            - -c
            - {{ include "gapless.script" (dict "root" $ "name" "check") }}
            - check
            {{- range include "gapless.mounts" $half | fromYamlArray }}
            - {{ quote .mountPath }}
            {{- end }}
            - --
            - gapless-{{ $role }}
            {{- include "gapless.flags" $half | nindent 12 }}
          {{- include "gapless.containerBasics" $ | nindent 10 }}
          env:
            {{- range include "gapless.env" $half | fromYamlArray }}
            {{- if eq .name "POD_NAME" }}
            - {name: POD_NAME, value: {{ include "gapless.name" $half }}-0}
            {{- else }}
            {{- range $source := pick (.valueFrom | default dict) "secretKeyRef" "configMapKeyRef" }}
              {{- $_ := set $source "optional" true }}
            {{- end }}
            - {{ toJson . }}
            {{- end }}
            {{- end }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - name: {{ $role }}
              mountPath: /etc/gapless/config
            {{- range $own.volumeMounts }}
            {{- if hasKey $mounted .name }}
            - {{ set (deepCopy .) "name" (get $mounted .name) | toJson }}
            {{- end }}
            {{- end }}
        {{- end }}
      volumes:
        {{- toYaml $volumes | nindent 8 }}
{{- end }}

{{- /*
Takes a user's volume, and gives its source in JSON, made so that a pod starts without what it names.
Other kinds give {}: a claim may be held by a running pod, and a node's path may be on other nodes only.
*/}}
{{- define "gapless.optionalSource" -}}
{{- $source := pick (deepCopy .) "secret" "configMap" "projected" -}}
{{- range append (dig "projected" "sources" list $source) $source -}}
  {{- range pick . "secret" "configMap" }}{{ $_ := set . "optional" true }}{{ end -}}
{{- end -}}
{{- toJson $source -}}
{{- end }}
