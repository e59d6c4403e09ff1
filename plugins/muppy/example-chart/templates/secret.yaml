apiVersion: v1
kind: Secret
metadata:
  name: {{ printf "%s-env" .Release.Name | quote }}
data:
  {{- range $name, $value := .Values.secret_env }}
  {{ $name | quote }}: {{ kindIs "string" $value | ternary $value (toJson $value) | b64enc | quote }}
  {{- end }}
