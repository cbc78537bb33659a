{{ include "cases" (dict "name" "language" "root" .) }}
{{ define "language" }}
{{ .Values.count }} {{ .Values.large }} {{ .Values.small }} {{ .Values.list }} {{ .Values.nested }}
{{ .Values.absent }} {{ (.Values.absent).deeper.still }} {{ 1.0 }} {{ 0x10 }} {{ 1_000 }} {{ 'a' }} {{ -3 }}
{{ "\x41\101\u00e9\t\"" }} {{ `a\n` }}
a  {{- " b " -}}  c {{- /* gone */ -}} d
{{ and 1 0 (fail "unreached") }} {{ or 0 "" "x" (fail "unreached") }} {{ 1 | and 2 }} {{ not .Values.zero }}
{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ $x = 3 }}{{ end }}{{ $x }}{{ with 5 }}{{ $x = . }}{{ end }}{{ $x }}
{{ if .Values.empty }}a{{ else if $y := .Values.zero }}b{{ else }}{{ $y }}{{ end }}
{{ range $i, $v := until 6 }}{{ if eq $i 1 }}{{ continue }}{{ end }}{{ if gt $v 3 }}{{ break }}{{ end }}{{ $v }}{{ end }}
{{ range $k, $v := .Values.nested }}{{ $k }}={{ $v }};{{ end }}{{ range list }}x{{ else }}none{{ end }}
{{ template "greeting" "you" }} {{ include "greeting" 1 | upper }} {{ block "inline" 2 }}{{ . }}{{ $ }}{{ end }}
{{ tpl .Values.template . }} {{ tpl "{{ define \"own\" }}x{{ end }}{{ include \"own\" . }}" . }}
{{ eq 1 2 1 }} {{ ne "a" "b" }} {{ lt .Values.half 1.0 }} {{ ge (int64 2) 2 }} {{ eq .Values.absent "a" }}
{{ printf "%d|%5d|%-5d|%05d|%x|%+d|%c|%%" 1 2 3 -4 255 5 65 }}
{{ printf "%s|%q|%.2s|%5s|%v|%t|%x" "a" "b\n" "xyz" "c" .Values.list true "hi" }}
{{ printf "%f|%.1f|%e|%g|%.0f|%v|%.3g" 1.5 2.26 1234.5 1e21 .Values.large .Values.large 1234.5 }}
{{ printf "%d|%s|%s|%v" .Values.count .Values.count .Values.absent .Values.absent }} {{ printf "%s" }} {{ printf "a" 1 }}
{{ printf "%[2]s %[1]s" "a" "b" }} {{ printf "%T %s" 1 .Values.list }} {{ print 1 2 "a" 3 nil }} {{ println "a" 1 }}
{{ kindOf .Values.count }} {{ kindOf 1 }} {{ kindOf (add 1) }} {{ kindOf nil }} {{ typeOf .Values.list }} {{ typeOf (splitList "," "a") }}
{{ kindIs "map" .Values.nested }} {{ typeIs "string" "" }} {{ deepEqual (list 1) (list 1) }} {{ empty (dict) }}
{{ default 1 .Values.zero }} {{ "a" | default "b" }} {{ coalesce 0 "" "c" }} {{ ternary 1 2 false }} {{ all 1 0 }} {{ any 0 1 }}
{{ required "set" .Values.zero }}
{{ end }}
