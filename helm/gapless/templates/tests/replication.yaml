{{- $role := ternary "parent" "child" .Values.parent.enabled }}
{{- $half := dict "root" . "role" $role }}
{{- $hosts := list }}
{{- if eq (include "gapless.kind" $half) "StatefulSet" }}
  {{- range $index := until (int (get .Values $role).replicas) }}
    {{- $hosts = append $hosts (printf "%s-%d.%s" (include "gapless.name" $half) $index (include "gapless.headlessHost" $half)) }}
  {{- end }}
{{- else }}
  {{- $hosts = list (include "gapless.headlessHost" $half) }}
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "gapless.metadata" (dict "root" . "role" "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    # `helm uninstall` would leave a hook's pod behind, so it goes at once, after a failure's log.
    helm.sh/hook-output-log-policy: hook-failed
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 280
  terminationGracePeriodSeconds: 1
  {{- include "gapless.podBasics" . | nindent 2 }}
  {{- range $key, $value := pick (get .Values $role) "nodeSelector" "tolerations" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  containers:
    - name: test
      command:
        - bash
        - -c
        # The kubelet reads $$ as $, and leaves the rest of the script alone.
        - {{ .Files.Get "files/test.sh" | replace "$" "$$" | toJson }}
        - test
      args: {{ toJson $hosts }}
      {{- include "gapless.containerBasics" . | nindent 6 }}
      env:
        - name: PORT
          value: {{ include "gapless.httpPort" $half | quote }}
        - name: HAS_CHILDREN
          value: {{ quote .Values.child.enabled }}
        {{- if not .Values.insecure }}
        - name: CERTIFICATE_NAME
          value: {{ include "gapless.certificateName" $half | quote }}
        - name: CA_FILE
          value: /etc/gapless/tls/ca.crt
        {{- end }}
        {{- if and .Values.parent.enabled (include "gapless.tokenSecret" .) }}
        - name: READ_TOKEN
          valueFrom:
            secretKeyRef:
              name: {{ include "gapless.tokenSecret" . | quote }}
              key: parent-read
              optional: true
        {{- end }}
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 64Mi}
  {{- if not .Values.insecure }}
      volumeMounts:
        - name: tls
          mountPath: /etc/gapless/tls
          readOnly: true
  volumes:
    - name: tls
      secret:
        secretName: {{ include "gapless.tlsSecret" $half | quote }}
        items:
          - {key: ca.crt, path: ca.crt}
  {{- end }}
