{{- $_ := set .Values "late" "no other file sees this" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: last}
blank: {{ include "blank" . }}
subcharts: {{ keys .Subcharts | sortAlpha | toJson }}
own: {{ .Subcharts.extra.Values.own }}
---
# An empty document.
---apiVersion: v1
kind: ConfigMap
metadata: {name: glued}
other: {{ include (print .Template.BasePath "/values.yaml") . | contains "late" }}
