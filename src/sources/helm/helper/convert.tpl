
{{/* (list $ TEXT): rendered objects with claims in place of their limits. One without accelerators keeps its text. */}}
{{- define "@CHART@.convert" }}{{ $values := (first .).Values }}{{ $templates := dict }}
  {{- if list (($values.global).gpu2dra).enabled ($values.gpu2dra).enabled | toStrings | first | toString | eq "true" }}
    {{- range $index, $text := regexSplit "(?m)^---" (last . | default "") -1 }}
      {{- if regexMatch @NAMED@ $text }}
        {{- $object := print $text "\n" | replace "<no value>" "" | fromYaml }}{{ $pods := list }}
@PODS@
        {{- $state := dict "values" $values "object" $object "templates" dict }}
        {{- range $pods }}{{ if .spec }}{{ include "@CHART@.pod" (set . "state" $state) }}{{ end }}{{ end }}
        {{- if $state.kept }}{{ $text = print $text (include "@CHART@.template" $state) "\n" }}
        {{- else if $state.templates }}{{ $text = printf "\n%s\n" (toYaml $object) }}
          {{- range $name, $claim := $state.templates }}{{ $_ := set $templates $name $claim }}{{ end }}
        {{- end }}
      {{- end }}
      {{- if $index }}---{{ end }}{{ $text }}
    {{- end }}
    {{- range $templates }}{{ include "@CHART@.template" . }}{{ "\n" }}{{ end }}
    {{- if and $templates (last . | trim | hasSuffix "---") }}{{ "---\n" }}{{ end }}
  {{- else }}{{ last . }}{{ end }}
{{- end }}

{{/* Gives the pod in .spec its claims, and adds their templates to .state, or the reason to keep the limits. */}}
{{- define "@CHART@.pod" }}
  {{- $pod := .spec }}{{ $state := .state }}{{ $object := .object | default $state.object }}{{ $asks := list }}
?argo   {{- /* The lists of an Argo template replace those of its workflow, so they must repeat them. */}}
?argo   {{- range $field := list @INHERITED@ }}
?argo   {{- if and $.workflow (not (get $pod $field)) }}
?argo     {{- with coalesce (get (default dict $.workflow.templateDefaults) $field) (get $.workflow $field) }}
?argo       {{- if regexMatch @IN_LIMITS@ (toJson $pod) }}
?argo         {{- $_ := set $pod $field (deepCopy .) }}
?argo       {{- end }}
?argo     {{- end }}
?argo   {{- end }}{{ end }}
  {{- $own := $object.metadata }}{{ $owner := coalesce ($own).name ($own).generateName | toString | trimAll "-." }}
  {{- if ne $object.kind "Deployment" }}{{ $owner = print $owner "-" (lower $object.kind) }}{{ end }}
  {{- $facts := dict "values" $state.values "owner" $owner "nodeName" $pod.nodeName
    "schedulerName" (coalesce $pod.schedulerName ($object.spec).schedulerName .scheduler) }}
  {{- with ($own).namespace }}{{ $_ := set $facts "namespace" . }}{{ end }}
?plain   {{- $_ := set $facts "plain" (or .queued (contains "\"kueue.x-k8s.io/queue-name\":" (toJson $object))) }}
?placement   {{- $_ := dict "nodeSelector" $pod.nodeSelector "nodeAffinity" ($pod.affinity).nodeAffinity | set $facts "placement" }}
?filters   {{- with regexFindAll @FILTERS@ (toJson $object) -1 }}{{ $_ := set $facts.placement "filters" . }}{{ end }}
  {{- $inits := default list $pod.initContainers }}
  {{- range $at, $container := concat $inits (default list (.containers | default $pod.containers)) | compact }}
?!known   {{- range $key, $amount := (.resources).limits }}
?!known     {{- $ask := set (set $facts "resources" (dict "limits" (dict $key $amount))) "tolerations" $pod.tolerations }}
?known   {{- with .resources }}
?known     {{- $ask := set (set $facts "resources" .) "tolerations" $pod.tolerations }}
    {{- $ask = include "@CHART@.claim" $ask | fromYaml }}
    {{- if $ask.name }}
?!known       {{- range values (pick $container.resources "limits" "requests") | compact }}{{ $_ := unset . $key }}{{ end }}
?known       {{- range $side, $left := pick $ask.resources "limits" "requests" }}
?known         {{- $_ := set $container.resources $side $left }}
?known       {{- end }}
?replaces       {{- if hasKey (default dict $ask.replaces) "nodeSelector" }}{{ $_ := unset $pod "nodeSelector" }}
?replaces         {{- with $ask.replaces.nodeSelector }}{{ $_ := set $pod "nodeSelector" . }}{{ end }}
?replaces       {{- end }}
?replaces       {{- if hasKey (default dict $ask.replaces) "nodeAffinity" }}
?replaces         {{- $affinity := omit (default dict $pod.affinity) "nodeAffinity" }}{{ $_ := unset $pod "affinity" }}
?replaces         {{- with $ask.replaces.nodeAffinity }}{{ $_ := set $affinity "nodeAffinity" . }}{{ end }}
?replaces         {{- with $affinity }}{{ $_ := set $pod "affinity" . }}{{ end }}
?replaces       {{- end }}
      {{- with $ask.tolerations }}{{ $_ := set $pod "tolerations" . }}{{ end }}
      {{- $init := and (lt $at (len $inits)) (ne (toString $container.restartPolicy) "Always") }}
      {{- $asks = set (set (set $ask "at" $at) "init" $init) "users" (list $container) | append $asks }}
?others       {{- range $ask.others }}
?others         {{- $asks = set (set (set . "at" $at) "init" $init) "users" (list $container) | append $asks }}
?others       {{- end }}
?keeps       {{- if has $ask.resource (default list $.keeps) }}{{ $_ := set $state "kept" "its operator reads it" }}{{ end }}
?!initContainers       {{- if $init }}{{ $_ := set $state "kept" "an init container has one too" }}{{ end }}
    {{- else if $ask }}{{ $_ := set $state "kept" $ask.kept }}
    {{- end }}
  {{- end }}{{ end }}
?initContainers   {{- include "@CHART@.borrow" (set (set . "asks" $asks) "facts" $facts) }}{{ $asks = .claims }}
  {{- range $claim := $asks }}
    {{- $name := .name }}{{ with $pod.resourceClaims }}{{ $name = print $name "-" (add1 (len .)) }}{{ end }}
    {{- range .users }}{{ $_ := dict "name" $name | append (default list .resources.claims) | set .resources "claims" }}
    {{- end }}
    {{- $_ := set . "annotations" $own.annotations | set $state.templates (toJson .metadata) }}
    {{- $entry := set (first .resourceClaims) "name" $name }}
    {{- $_ := append (default list $pod.resourceClaims) $entry | set $pod "resourceClaims" }}
?ray     {{- /* Ray counted its GPUs from the limit of the first container, and now has to be told. */}}
?ray     {{- if and $.group (eq .at (len $inits)) (regexMatch "gpu$|^nvidia.com/mig-.*gb$" .resource) }}
?ray       {{- $start := $.group.rayStartParams | default dict }}
?ray       {{- if or (hasKey $start "num-gpus") (regexMatch "(?i)\"gpu\":" (toJson $.group.resources)) }}
?ray       {{- else if $.group.resources }}{{ $_ := set $.group.resources "GPU" (toString .count) }}
?ray       {{- else }}{{ $_ := set $start "num-gpus" (toString .count) | set $.group "rayStartParams" }}
?ray       {{- end }}
?ray     {{- end }}
?kserve     {{- with get (default dict $own.annotations) "serving.kserve.io/deploymentMode" }}
?kserve       {{- if not (has . (list "Standard" "RawDeployment")) }}
?kserve         {{- $_ := set $state "kept" "KServe cannot pass claims on in this deployment mode" }}
?kserve       {{- end }}
?kserve     {{- end }}
?kserve     {{- /* KServe picks the GPU image of these runtimes only where it sees the limit. */}}
?kserve     {{- range .users }}{{ $image := default "" .image }}
?kserve       {{- $runtime := coalesce .runtime (.modelFormat).name | default "" }}
?kserve       {{- range $field, $server := pick $pod "huggingface" "tensorflow" "pytorch" }}{{ $runtime = $field }}{{ end }}
?kserve       {{- $isPinned := or .runtimeVersion (contains "@sha256:" $image) (ne $claim.resource "nvidia.com/gpu") }}
?kserve       {{- if or $isPinned (not (regexMatch "huggingface|tensorflow|torch|vllm" $runtime)) }}
?kserve       {{- else if and (contains "huggingface" $runtime) (contains ":" (base $image)) }}
?kserve         {{- $_ := print (trimSuffix "-gpu" $image) "-gpu" | set . "image" }}
?kserve       {{- else }}{{ $_ := set $state "kept" "KServe would run the CPU image without it" }}
?kserve       {{- end }}
?kserve     {{- end }}
?nim     {{- if $.nim }}{{/* A NIMService has claims in a field of its own. */}}
?nim       {{- $_ := omit $entry "name" | append (default list $pod.draResources) | set $pod "draResources" }}
?nim       {{- $_ := unset $pod "resourceClaims" }}{{ $_ := unset $pod.resources "claims" }}
?nim     {{- end }}
@NODE_SELECTOR@
  {{- end }}
{{- end }}
