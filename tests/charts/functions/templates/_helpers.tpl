{{/* One ConfigMap. Each line of the named template is a case, and becomes an item of its own. */}}
{{- define "cases" -}}
{{- $lines := include .name .root | trim | splitList "\n" -}}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .name }}}
cases: {{ toJson $lines }}
{{- end }}

{{- define "greeting" }}hello {{ . }}{{ end }}
