{{- $_ := set .Values "changed" "by a file that runs earlier" }}
