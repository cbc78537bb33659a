
{{/* Sets .claims. An init container borrows the claims of later containers that fit it best. */}}
{{- define "@CHART@.borrow" }}
  {{- $claims := list }}{{ range .asks }}{{ if not .init }}{{ $claims = append $claims . }}{{ end }}{{ end }}
  {{- range $count := untilStep 32 0 -1 }}{{ range $init := $.asks }}{{ if and .init (eq (int .count) $count) }}
    {{- $sets := list (dict "sum" 0 "claims" list) }}
    {{- range $claim := $claims }}{{ if and (eq .resource $init.resource) (or .init (gt .at $init.at)) }}
      {{- range $sets }}
        {{- $sets = dict "sum" (add .sum $claim.count) "claims" (append .claims $claim) | append $sets }}
      {{- end }}
    {{- end }}{{ end }}
    {{- $best := last $sets }}
    {{- range reverse $sets }}{{ if and (ge .sum $count) (le .sum $best.sum) }}
      {{- if or (lt .sum $best.sum) (le (len .claims) (len $best.claims)) }}{{ $best = . }}{{ end }}
    {{- end }}{{ end }}
    {{- range $best.claims }}{{ $_ := concat .users $init.users | set . "users" }}{{ end }}
    {{- if lt $best.sum $count }}
      {{- $rest := dict "limits" (dict .resource (sub $count $best.sum)) | set $.facts "resources" }}
      {{- $rest = include "@CHART@.claim" $rest | fromYaml }}
      {{- with $rest.kept }}{{ $_ := set $.state "kept" . }}{{ end }}
      {{- $claims = set (set (set $rest "at" .at) "init" true) "users" .users | append $claims }}
    {{- end }}
  {{- end }}{{ end }}{{ end }}
  {{- $_ := set . "claims" $claims }}
{{- end }}
