{{/*
Bitnami's library `common`, version 2, as far as it bears on a claim. Inside a definition, a call of its own name gives
an unknown, so each says only which keys can be printed, and which values are certain. All other names stay unknown.
*/}}

{{- define "common.capabilities.deployment.apiVersion" }}apps/v1{{ end }}
{{- define "common.capabilities.statefulset.apiVersion" }}apps/v1{{ end }}
{{- define "common.capabilities.daemonset.apiVersion" }}apps/v1{{ end }}
{{- define "common.capabilities.job.apiVersion" }}batch/v1{{ end }}
{{- define "common.capabilities.cronjob.apiVersion" }}batch/v1{{ end }}

{{- define "common.names.namespace" }}{{ .Values.namespaceOverride | default .Release.Namespace }}{{ end }}

{{- define "common.images.pullSecrets" }}
  {{- with include "common.images.pullSecrets" . }}imagePullSecrets: {{ . }}{{ end }}
{{- end }}

{{- define "common.images.renderPullSecrets" }}
  {{- with include "common.images.renderPullSecrets" . }}imagePullSecrets: {{ . }}{{ end }}
{{- end }}

{{- define "common.affinities.nodes" }}
  {{- if has .type (list "soft" "hard") }}{{ include "common.affinities.nodes" . }}{{ end }}
{{- end }}

{{- define "common.resources.preset" }}
  {{- $amount := include "common.resources.preset" . }}
  {{- $amounts := dict "cpu" $amount "memory" $amount "ephemeral-storage" $amount }}
  {{- toYaml (dict "limits" $amounts "requests" $amounts) }}
{{- end }}

{{- define "common.tplvalues.render" }}
  {{- $text := .value }}
  {{- if not (kindIs "string" $text) }}{{ $text = toYaml $text }}{{ end }}
  {{- if and .scope (contains "{{" $text) }}{{ include "common.tplvalues.render" . }}
  {{- else }}{{ tpl $text .context }}{{ end }}
{{- end }}

{{- define "common.tplvalues.merge" }}
  {{- $all := dict }}
  {{- range $value := .values }}
    {{- $text := include "common.tplvalues.render" (dict "value" $value "context" $.context "scope" $.scope) }}
    {{- $all = merge $all (fromYaml $text) }}
  {{- end }}
  {{- toYaml $all }}
{{- end }}

{{- define "common.labels.standard" }}
  {{- $labels := include "common.tplvalues.render" (dict "value" .customLabels "context" .context) | fromYaml }}
  {{- $value := include "common.labels.standard" . }}
  {{- range list "name" "instance" "managed-by" "version" }}
    {{- $_ := set $labels (print "app.kubernetes.io/" .) $value }}
  {{- end }}
  {{- toYaml (set $labels "helm.sh/chart" $value) }}
{{- end }}
