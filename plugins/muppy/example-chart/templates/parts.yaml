{{- range $code, $part := omit .Values.mpy_meta_config.parts "user_manifests" }}
{{- $type := $part.type | default "server" }}
{{- $this := dict "root" $ "code" $code "part" $part }}

{{- if has $type (list "server" "worker") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "parts.name" $this }}
  labels: {{- include "parts.labels" $this | nindent 4 }}
spec:
  replicas: {{ kindIs "invalid" $part.replicas | ternary 1 $part.replicas | toJson }}
  selector:
    matchLabels: {{- include "parts.labels" $this | nindent 6 }}
  template: {{- include "parts.pod" (merge (dict "container" ($part.deployment | default dict) "restart" "Always") $this) | nindent 4 }}
{{- end }}

{{- if and (eq $type "server") $part.ports }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "parts.name" $this }}
  labels: {{- include "parts.labels" $this | nindent 4 }}
spec:
  selector: {{- include "parts.labels" $this | nindent 4 }}
  ports:
    {{- range $part.ports }}
    - { name: {{ .name | quote }}, port: {{ .port | toJson }} }
    {{- end }}
{{- end }}

{{- if eq $type "cronjob" }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "parts.name" $this }}
  labels: {{- include "parts.labels" $this | nindent 4 }}
spec:
  schedule: {{ required (printf "the part %s needs cronjob.schedule" $code) $part.cronjob.schedule | quote }}
  jobTemplate:
    spec:
      template: {{- include "parts.pod" (merge (dict "container" $part.cronjob "restart" "OnFailure") $this) | nindent 8 }}
{{- end }}
{{- end }}
