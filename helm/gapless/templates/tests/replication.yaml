{{- $role := ternary "parent" "child" .Values.parent.enabled }}
{{- $half := dict "root" . "role" $role }}
{{- $hosts := list (include "gapless.headlessHost" $half) }}
{{- if eq (include "gapless.kind" $half) "StatefulSet" }}
  {{- $hosts = include "gapless.podHosts" $half | fromJsonArray }}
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
  {{- include "gapless.hookPlacement" . | nindent 2 }}
  containers:
    - name: test
      command: [bash, -c, {{ include "gapless.script" (dict "root" . "name" "test") }}, test]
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
