
{{/* The result of "claim" for the case in .known. Its further claims, as for NICs, are under "others". */}}
{{- define "@CHART@.tailor" }}{{ $pod := .pod }}{{ $known := .known }}
  {{- range $side := list .resources.limits .resources.requests | compact }}
?!meters     {{- range keys $known.when.limits }}{{ $_ := unset $side . }}{{ end }}
?meters     {{- /* No case lists a limit of 0 for HAMi, and that must go too. */}}
?meters     {{- range keys $known.when.limits | concat (list @METERS@) }}{{ $_ := unset $side . }}{{ end }}
  {{- end }}
  {{- $tolerations := default list $pod.tolerations }}
  {{- range $key := $known.tolerates }}{{ $added := list (dict "key" $key "operator" "Exists" "effect" "NoSchedule") }}
    {{- range compact $tolerations }}{{ if eq (default $key .key) $key }}
      {{- if eq (print .operator (default "NoSchedule" .effect)) "ExistsNoSchedule" }}{{ $added = list }}{{ end }}
    {{- end }}{{ end }}
    {{- $tolerations = concat $tolerations $added }}
  {{- end }}
  {{- range $known.claims }}
    {{- $metadata := set (pick $pod "namespace") "name" (print $pod.owner "-" (default .name .suffix)) }}
    {{- $entry := dict "name" .name "resourceClaimTemplateName" $metadata.name }}
?sharedClaim     {{- if .shared }}{{ $entry = dict "name" .name "resourceClaimName" .shared }}{{ end }}
    {{- $_ := set (set . "metadata" $metadata) "resourceClaims" (list $entry) }}
  {{- end }}
  {{- $claim := first $known.claims }}
  {{- $_ := dict "name" $claim.name | append (default list .resources.claims) | set .resources "claims" }}
  {{- toYaml (merge $claim (pick $pod "annotations") (pick $known "replaces")
    (dict "resources" .resources "tolerations" $tolerations "others" (rest $known.claims))) }}
{{- end }}

{{/* Claims that depend on more than a count. For other values, run `gpu2dra --write`, which adds their case. */}}
{{- define "@CHART@.known" }}
@KNOWN@
{{- end }}
