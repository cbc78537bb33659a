apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}}
template: {{ .Template.Name }}
winner: {{ include "winner" . }}
values: {{ toJson .Values }}
