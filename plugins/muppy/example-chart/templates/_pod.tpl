{{- define "parts.labels" -}}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .code | quote }}
{{- end }}

{{- define "parts.name" -}}
{{ printf "%s-%s" .root.Release.Name (.code | lower | replace "_" "-") | quote }}
{{- end }}

{{/* The pod of a part. `container` is its `deployment` or its `cronjob`. */}}
{{- define "parts.pod" -}}
metadata:
  labels: {{- include "parts.labels" . | nindent 4 }}
  annotations:
    # Restarts the pods when the Secret changes.
    checksum/secret-env: {{ .root.Values.secret_env | toJson | sha256sum | quote }}
spec:
  restartPolicy: {{ .restart }}
  containers:
    - name: main
      image: {{ .container.docker_image | default .root.Values.docker_image | quote }}
      command: {{ .container.command | default list | toStrings | toJson }}
      args: {{ .container.args | default list | toStrings | toJson }}
      resources: {{ .container.resources | default .part.resources | default dict | toJson }}
      envFrom:
        - secretRef: { name: {{ printf "%s-env" .root.Release.Name | quote }} }
      {{- with .container.env_vars }}
      env:
        {{- range . }}
        - name: {{ .name | quote }}
          value: {{ include "parts.text" .value }}
        {{- end }}
      {{- end }}
      {{- with .part.ports }}
      ports:
        {{- range . }}
        - { name: {{ .name | quote }}, containerPort: {{ .port | toJson }} }
        {{- end }}
      {{- end }}
{{- end }}

{{/* Any value as a quoted string. `quote` would write 1000000 as 1e+06. */}}
{{- define "parts.text" -}}
{{- if kindIs "invalid" . }}""{{ else if kindIs "string" . }}{{ toJson . }}{{ else }}{{ toJson . | toJson }}{{ end }}
{{- end }}
