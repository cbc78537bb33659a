{{/*
gpu2dra helpers, format 1

These turn accelerator limits, such as `nvidia.com/gpu: 2`, into DRA claims while the chart renders,
so values keep their form. For a cluster without DRA, set `gpu2dra.enabled` to false; under `global`
it also reaches subcharts.
*/}}

{{/* Not empty unless the values turn claims off. */}}
{{- define "embedder.dra.enabled" }}
  {{- $switches := list (.Values.gpu2dra).enabled ((.Values.global).gpu2dra).enabled }}
  {{- if not (has "false" (toStrings $switches)) }}true{{ end }}
{{- end }}

{{/*
Starts a file. Renders a draft of it to see its pods whole, decides what changes, and prints their
ResourceClaimTemplates. If a second draft does not show all of those changes, none is made.
*/}}
{{- define "embedder.dra.plan" }}
  {{- if not (.dra).draft }}
    {{- $_ := set . "dra" (dict "patches" dict) }}
    {{- $plan := dict "root" . "marking" true "patches" dict "templates" dict }}
    {{- if include "embedder.dra.enabled" . }}{{ include "embedder.dra.draft" $plan }}{{ end }}
    {{- range $pod := $plan.pods }}
      {{- if regexMatch "\"gpu2dra/" (keys (last $pod.path) | toJson) }}{{ include "embedder.dra.convert" (set $pod "plan" $plan) }}{{ end }}
    {{- end }}
    {{- if $plan.templates }}
      {{- $trial := dict "root" . "patches" $plan.patches }}{{ include "embedder.dra.draft" $trial }}
      {{- if eq (include "embedder.dra.outline" $plan) (include "embedder.dra.outline" $trial) }}
        {{- $_ := set .dra "patches" $plan.patches }}
        {{- range $plan.templates }}{{ printf "\n---\n%s" (toYaml .) }}{{ end }}{{ print "\n---\n" }}
      {{- else }}{{ print "\n# The limits are kept, because a part of this pod is not edited. Run gpu2dra again.\n" }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* Sets .pods to the pods of the current file, rendered from a copy of the values. */}}
{{- define "embedder.dra.draft" }}
  {{- $root := set (omit .root "Values") "Values" (deepCopy .root.Values) }}
  {{- $_ := set $root "dra" (dict "draft" true "marking" .marking "patches" .patches) }}
  {{- range regexSplit "(?m)^---" (include .root.Template.Name $root) -1 }}{{ include "embedder.dra.pods" (list $ .) }}{{ end }}
{{- end }}

{{/* What two drafts must agree on. Other values may be random. */}}
{{- define "embedder.dra.outline" }}
  {{- range .pods }}{{ range concat .path .containers }}{{ if kindIs "map" . }}
    {{- range $key, $value := . }}{{ if and $value (not (hasPrefix "gpu2dra/" $key)) }}{{ $key }}{{ end }}{{ end }}
    {{- range list .resources .tolerations .resourceClaims .rayStartParams | compact }}{{ toJson . }}{{ end }}
  {{- end }}{{ end }}{{ end }}
{{- end }}

{{/* (list $ INDENT): prints the fields that change in this pod or container. `$.dra.legacy` then guards the old ones. */}}
{{- define "embedder.dra.fields" }}
  {{- $dra := (first .).dra }}{{ $fields := dict }}{{ include "embedder.dra.patch" (list $dra $fields) }}
  {{- $_ := set $dra "legacy" (not (hasKey $dra.patches (print "gpu2dra/" $dra.site))) }}
  {{- with $fields }}{{ toYaml . | nindent (last $) }}{{ end }}
{{- end }}

{{/* Numbers a mapping. In the first draft it gets that number as a mark, and later the changes found for it. */}}
{{- define "embedder.dra.patch" }}
  {{- $dra := first . }}{{ $_ := set $dra "site" (add1 $dra.site) }}{{ $mark := print "gpu2dra/" $dra.site }}
  {{- if $dra.marking }}{{ $_ := set (last .) $mark true }}{{ end }}
  {{- range $key, $value := get $dra.patches $mark | default dict }}
    {{- if kindIs "invalid" $value }}{{ $_ := unset (last $) $key }}{{ else }}{{ $_ := set (last $) $key $value }}{{ end }}
  {{- end }}
{{- end }}

{{/* (list PLAN TEXT): adds the pods of one document to .pods, each with the path from its object down to its spec. */}}
{{- define "embedder.dra.pods" }}
  {{- $plan := first . }}{{ $document := print (last . | replace "<no value>" "") "\n" | fromYaml | default dict }}
  {{- $_ := set $plan "document" $document }}
  {{- range $object := ternary $document.items (list $document) (eq (toString $document.kind) "List") }}
    {{- range $kind := include "embedder.dra.kinds" . | fromYamlArray }}{{ if regexMatch $kind.match (print $object.apiVersion "/" $object.kind) }}
      {{- range $kind.pods }}
        {{- $paths := list (list $object) }}
        {{- range $key := splitList "." . }}
          {{- $parents := $paths }}{{ $paths = list }}
          {{- range $path := $parents }}{{ range $name, $child := last $path }}
            {{- if and (has $key (list "*" $name)) (has (kindOf $child) (list "map" "slice")) }}{{ $paths = append $paths (append $path $child) }}{{ end }}
          {{- end }}{{ end }}
        {{- end }}
        {{- range $paths }}{{ if kindIs "map" (last .) }}
          {{- $containers := concat (default list (last .).initContainers) (default list (last .).containers) | compact }}
          {{- $_ := set $plan "pods" (append (default list $plan.pods) (dict "path" . "kind" $kind "containers" $containers)) }}
        {{- end }}{{ end }}
      {{- end }}
    {{- end }}{{ end }}
  {{- end }}
{{- end }}

{{/* Sets .claims for a pod's limits, or .kept. An init container borrows from the containers that start after it. */}}
{{- define "embedder.dra.assign" }}
  {{- $claims := list }}{{ $settings := .settings }}
  {{- range $container := reverse .containers }}
    {{- $limits := (default dict $container.resources).limits | default dict }}{{ $requests := (default dict $container.resources).requests | default dict }}
    {{- range $resource := keys $limits $requests | uniq | sortAlpha }}
      {{- $counts := list (get $limits $resource) (hasKey $requests $resource | ternary $requests $limits | pluck $resource | first) }}
      {{- $amounts := list }}{{ range $counts }}{{ $amounts = regexReplaceAll "(\\.0*|000m)$" (default 0 . | toString) "" | append $amounts | uniq }}{{ end }}
      {{- if and (regexMatch $settings.accelerators $resource) (not (regexMatch $settings.others $resource)) (without $amounts "0") }}
        {{- $count := join "," $amounts | atoi }}{{ $ask := dict "resource" $resource "count" $count "pod" $ }}
        {{- if or (not (include "embedder.dra.claim" $ask)) (has $resource (default list $.kind.keeps)) }}{{ $_ := set $ "kept" true }}{{ end }}
        {{- if and (has $container (default list (last $.path).initContainers)) (ne (toString $container.restartPolicy) "Always") }}
          {{- $equal := list }}{{ range $claims }}{{ if eq .count $count }}{{ $equal = append $equal . }}{{ end }}{{ end }}
          {{- range concat $equal $claims }}{{ if and (gt $count 0) (eq .resource $resource) (not (has $container .users)) }}
            {{- $_ := set . "users" (append .users $container) }}{{ $count = sub $count .count }}
          {{- end }}{{ end }}
        {{- end }}
        {{- if gt $count 0 }}
          {{- $claim := include "embedder.dra.claim" (set $ask "count" $count) | default "{}" | fromJson }}
          {{- if not $claim }}{{ $_ := set $ "kept" true }}{{ end }}
          {{- $claims = prepend $claims (merge (dict "resource" $resource "count" $count "users" (list $container)) $claim) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $_ := set . "claims" $claims }}
{{- end }}

{{/* Sets .kept where a claim would not work or would take more than the limit did, and .plain where a ladder would not. */}}
{{- define "embedder.dra.hazards" }}
  {{- $pod := last .path }}{{ $facts := list (print "nodeName=" (default "" $pod.nodeName)) (print "runtime=" $pod.runtimeClassName) (print "node:kubernetes.io/os=" ($pod.os).name) }}
  {{- range .path }}{{ if kindIs "map" . }}
    {{- range keys (default dict (.metadata).labels) (default dict (.metadata).annotations) }}{{ $facts = append $facts (print "meta:" .) }}{{ end }}
  {{- end }}{{ end }}
  {{- range $key, $value := $pod.nodeSelector }}{{ $facts = append $facts (print "node:" $key "=" $value) }}{{ end }}
  {{- range (((default dict $pod.affinity).nodeAffinity).requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms }}{{ range .matchExpressions }}
    {{- if not (has .operator (list "NotIn" "DoesNotExist")) }}{{ $facts = append $facts (print "node:" .key "=" (join "," .values)) }}{{ end }}
  {{- end }}{{ end }}
  {{- $scheduler := coalesce $pod.schedulerName ((first .path).spec).schedulerName .kind.scheduler "default-scheduler" }}
  {{- $_ := set . "plain" (or .kind.queued (ne $scheduler "default-scheduler") (has "meta:kueue.x-k8s.io/queue-name" $facts)) }}
  {{- $_ := set . "kept" (not (regexMatch .settings.schedulers $scheduler)) }}
  {{- range $fact := $facts }}
    {{- range $.settings.hazards }}{{ if regexMatch . $fact }}{{ $_ := set $ "kept" true }}{{ end }}{{ end }}
    {{- range $key, $value := $.settings.nodeSelector }}{{ $wish := trimPrefix (print "node:" $key "=") $fact }}
      {{- if and $wish (ne $wish $fact) (not (has $value (splitList "," $wish))) }}{{ $_ := set $ "kept" true }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* Replaces a pod's limits with claims, and adds its templates and its changed fields to the plan. */}}
{{- define "embedder.dra.convert" }}
  {{- if regexMatch "\"(limits|requests)\":{[^}]*/" (toJson .containers) }}
    {{- $_ := set . "settings" (include "embedder.dra.settings" . | fromYaml) }}{{ include "embedder.dra.hazards" . }}{{ include "embedder.dra.assign" . }}
  {{- end }}
  {{- if and .claims (not .kept) }}
    {{- $pod := last .path }}{{ $changed := list (concat (list $pod "tolerations" "resourceClaims") (keys (pick .settings "nodeSelector"))) }}
    {{- if .kind.ray }}{{ include "embedder.dra.ray" . }}{{ $changed = append $changed (list .group "rayStartParams" "resources") }}{{ end }}
    {{- $devices := list }}{{ range concat .claims (default list $pod.resourceClaims) }}{{ $devices = append $devices .name }}{{ end }}
    {{- range $claim := .claims }}
      {{- $name := .name }}
      {{- if gt (sub (len $devices) (len (without $devices $name))) 1 }}{{ $name = print $name "-" (default "main" (first .users).name) }}{{ end }}
      {{- if gt (len $name) 63 }}{{ $name = print (trunc 56 $name) "-" (sha256sum $name | trunc 6) }}{{ end }}
      {{- $template := include "embedder.dra.template" (list $ .) | fromYaml }}{{ $_ := set $.plan.templates (toJson $template.metadata) $template }}
      {{- $_ := dict "name" $name "resourceClaimTemplateName" $template.metadata.name | append (default list $pod.resourceClaims) | set $pod "resourceClaims" }}
      {{- range $container := .users }}{{ $resources := .resources }}
        {{- range $side := list "limits" "requests" }}{{ with get $resources $side }}{{ if not (unset . $claim.resource) }}{{ $_ := unset $resources $side }}{{ end }}{{ end }}{{ end }}
        {{- $_ := dict "name" $name | append (default list $resources.claims) | set $resources "claims" }}
      {{- end }}
      {{- $tolerated := not $.settings.toleration }}
      {{- range compact (default list $pod.tolerations) }}
        {{- if and (eq (toString .operator) "Exists") (has (default "" .key) (list "" $claim.resource)) (has (default "" .effect) (list "" "NoSchedule")) }}{{ $tolerated = true }}{{ end }}
      {{- end }}
      {{- if not $tolerated }}{{ $_ := dict "key" .resource "operator" "Exists" "effect" "NoSchedule" | append (default list $pod.tolerations) | set $pod "tolerations" }}{{ end }}
    {{- end }}
    {{- with .settings.nodeSelector }}{{ $_ := merge (dict) . (default dict $pod.nodeSelector) | set $pod "nodeSelector" }}{{ end }}
    {{- range .containers }}{{ $changed = append $changed (list . "resources") }}{{ end }}
    {{- /* The first mark in a mapping prints its changed fields, and the others leave them out. */}}
    {{- range $change := $changed }}{{ $source := first . }}
      {{- range $mark, $_ := $source }}{{ if hasPrefix "gpu2dra/" $mark }}
        {{- $patch := dict }}{{ range rest $change }}{{ $_ := set $patch . (index $source .) }}{{ end }}
        {{- $_ := set $.plan.patches $mark $patch }}{{ $source = dict }}
      {{- end }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* (list POD CLAIM): a template's spec cannot change, so its name tells its spec. A hook's template is an earlier hook. */}}
{{- define "embedder.dra.template" }}
  {{- $object := first (first .).path }}{{ $own := $object.metadata | default dict }}
  {{- $owner := coalesce $own.name $own.generateName "pod" | toString | trimAll "-." }}
  {{- if ne $object.kind "Deployment" }}{{ $owner = print $owner "-" (lower $object.kind) }}{{ end }}
  {{- if gt (len $owner) 180 }}{{ $owner = print (trunc 170 $owner | trimAll "-.") "-" (sha256sum $owner | trunc 6) }}{{ end }}
  {{- $metadata := set (pick $own "namespace") "name" (print $owner (last .).suffix) }}
  {{- with pick (default dict $own.annotations) "helm.sh/hook" "helm.sh/resource-policy" "argocd.argoproj.io/hook" "argocd.argoproj.io/sync-wave" }}
    {{- if hasKey . "helm.sh/hook" }}{{ $_ := get $own.annotations "helm.sh/hook-weight" | toString | trim | atoi | add -1 | toString | set . "helm.sh/hook-weight" }}{{ end }}
    {{- $_ := set $metadata "annotations" . }}
  {{- end }}
  {{- dict "apiVersion" (first .).settings.apiVersion "kind" "ResourceClaimTemplate" "metadata" $metadata "spec" (dict "spec" (pick (last .) "devices")) | toYaml }}
{{- end }}

{{/* The claim for .count of .resource as JSON, or nothing if there is none. */}}
{{- define "embedder.dra.claim" }}
  {{- $settings := .pod.settings }}{{ $count := float64 .count }}{{ $device := dict }}
  {{- range reverse $settings.devices }}{{ if and (regexMatch .match $.resource) (not (regexMatch (default "^$" .except) $.resource)) }}{{ $device = . }}{{ end }}{{ end }}
  {{- if and $device (gt .count 0) (le $count $settings.most) (or (not (hasKey $device "counts")) (has $count $device.counts)) }}
    {{- $fields := merge (dict "count" .count) $device.fields }}{{ $tiers := list }}{{ $constraints := list }}
    {{- if and $device.required (gt .count 1) }}{{ $constraints = list (dict "requests" (list $device.request) "matchAttribute" $device.required) }}{{ end }}
    {{- range $device.tiers }}{{ with get $settings.tiers . }}{{ if has $count .counts }}
      {{- $tier := merge (pick . "name") $fields }}
      {{- range .selectors }}{{ $_ := dict "cel" (dict "expression" .) | append (default list $tier.selectors) | set $tier "selectors" }}{{ end }}
      {{- $tiers = append $tiers $tier }}
      {{- if and .same (not $.pod.plain) }}{{ $constraints = dict "requests" (list (print $device.request "/" .name)) "matchAttribute" .same | append $constraints }}{{ end }}
    {{- end }}{{ end }}{{ end }}
    {{- $request := hasSuffix "v1beta1" $settings.apiVersion | ternary $fields (dict "exactly" $fields) }}
    {{- if and $tiers (not .pod.plain) }}{{ $request = dict "firstAvailable" $tiers }}{{ end }}
    {{- $devices := dict "requests" (list (set $request "name" $device.request)) }}
    {{- with $constraints }}{{ $_ := set $devices "constraints" . }}{{ end }}
    {{- $profile := regexReplaceAll $device.match .resource "${1}" }}
    {{- range $old, $new := $device.respell }}{{ if hasSuffix $old $profile }}{{ $profile = print (trimSuffix $old $profile) $new }}{{ end }}{{ end }}
    {{- $json := toJson $devices | replace "{count}" (toString .count) | replace "{profile}" $profile }}
    {{- $name := regexReplaceAll "[^a-z0-9]" (replace "{profile}" $profile $device.name | replace "+" "-plus-" | lower) "-" }}
    {{- $hash := or (ge $count (default 99.0 $device.hashedFrom)) (and $tiers .pod.plain) | empty | ternary "" (print "-" (sha256sum $json | trunc 6)) }}
    {{- dict "name" $name "suffix" (print "-" $name "-" .count $hash) "devices" (fromJson $json) | toJson }}
  {{- end }}
{{- end }}

{{/* Where each kind keeps its pods. */}}
{{- define "embedder.dra.kinds" }}
- {match: '^apps/[^/]+/(Deployment|ReplicaSet|StatefulSet|DaemonSet)$', pods: [spec.template.spec]}
{{- end }}

{{/* The options that gpu2dra was run with, and the claim for each resource. */}}
{{- define "embedder.dra.settings" }}
apiVersion: resource.k8s.io/v1
toleration: true
most: 32
schedulers: '^(volcano|kai-scheduler|default-scheduler|lab-scheduler)$'
accelerators: '^(nvidia\.com/.+|amd\.com/.+|habana\.ai/.+|gpu\.intel\.com/.+|example\.com/fpga|google\.com/tpu|aws\.amazon\.com/neuron|aws\.amazon\.com/neurondevice|volcano\.sh/vgpu-.+|volcano\.sh/gpu-.+|aliyun\.com/gpu-.+|tencent\.com/vcuda-.+|koordinator\.sh/gpu.+|aws\.amazon\.com/neuroncore|groq\.com/.+|huawei\.com/Ascend.+|cambricon\.com/.+|hygon\.com/dcu.+|graphcore\.ai/ipu|cloud-tpus\.google\.com/.+)$'
others: '^(nvidia\.com/hostdev|nvidia\.com/hostdev.+|nvidia\.com/mlnx.+|nvidia\.com/rdma.+|nvidia\.com/roce.+|nvidia\.com/sriov.+|nvidia\.com/ib.+|nvidia\.com/bf.+)$'
hazards:
  - '^nodeName=.'  # node-name
  - '^node:.*kubernetes.io/os=windows$'  # windows
  - '^runtime=.*(gvisor|runsc|kata)'  # sandboxed-runtime
  - '^node:cloud.google.com/compute-class=|^meta:autopilot.gke.io/'  # autopilot
  - '^meta:kueue.x-k8s.io/podset-.*-topology$'  # kueue-topology
  - '^node:cloud.google.com/gke-(gpu-sharing-strategy|max-shared-clients-per-gpu)=|^meta:(hami.io/|.*(-gputype|-gpuuuid|/vgpu-mode)$)'  # shared-gpus
  - '^node:nvidia.com/(gpu.sharing-strategy=($|.*(time|mps))|gpu.replicas=($|[^1]|..)|mps.capable=($|.*true)|gpu.product=.*-SHARED(,|$))'  # shared-gpus
  - '^node:cloud.google.com/gke-gpu-partition-size='  # mig-single
  - '^node:nvidia.com/(gpu.product=.*-MIG-|mig.config=(.*,)?all-[^d])'  # mig-single
devices:
  - {match: '^example\.com/fpga$', name: fpga, request: gpu, fields: {deviceClassName: fpga.example.com}, tiers: [numa, any]}
  - {match: '^nvidia\.com/gpu$', name: gpu, request: gpu, fields: {deviceClassName: gpu.nvidia.com}, tiers: [nvlink, pcie, numa2, any2]}
  - {match: '^nvidia\.com/mig-([-_.A-Za-z0-9]+)$', except: '^(nvidia\.com/.+\.shared)$', name: 'mig-{profile}', respell: {".gfx": '+gfx', ".me": '+me', ".me.all": '+me.all'}, request: mig, fields: {deviceClassName: mig.nvidia.com, selectors: [{cel: {expression: "device.attributes['gpu.nvidia.com'].profile == '{profile}'"}}]}, tiers: [pcie2, numa3, any]}
  - {match: '^amd\.com/gpu$', name: amd-gpu, request: gpu, fields: {deviceClassName: gpu.amd.com, selectors: [{cel: {expression: "device.attributes['gpu.amd.com'].type == 'amdgpu'"}}]}, tiers: [pcie2, numa4, any]}
  - {match: '^habana\.ai/gaudi$', name: gaudi, request: gaudi, fields: {deviceClassName: gaudi.intel.com}, tiers: [pcie2, any]}
  - {match: '^gpu\.intel\.com/i915$', name: i915, request: gpu, fields: {deviceClassName: gpu.intel.com, selectors: [{cel: {expression: "device.attributes['gpu.intel.com'].driver == 'i915'"}}]}, tiers: [pcie2, any]}
  - {match: '^gpu\.intel\.com/xe$', name: xe, request: gpu, fields: {deviceClassName: gpu.intel.com, selectors: [{cel: {expression: "device.attributes['gpu.intel.com'].driver == 'xe'"}}]}, tiers: [pcie2, any]}
  - {match: '^google\.com/tpu$', name: tpu, request: tpu, fields: {deviceClassName: tpu.google.com}}
  - {match: '^aws\.amazon\.com/neuron$', name: neuron, request: neuron, fields: {deviceClassName: neuron.aws.com, selectors: [{cel: {expression: "device.attributes['neuron.aws.com'].resourceType == 'neuron_device'"}}]}, tiers: [neuronlink, any3]}
  - {match: '^aws\.amazon\.com/neurondevice$', name: neurondevice, request: neuron, fields: {deviceClassName: neuron.aws.com, selectors: [{cel: {expression: "device.attributes['neuron.aws.com'].resourceType == 'neuron_device'"}}]}, tiers: [neuronlink, any3]}
tiers:
  numa: {name: numa, counts: [2, 3, 4, 5, 6, 7, 8], same: fpga.example.com/numaNode, selectors: ["has(device.attributes['fpga.example.com'].numaNode)"]}
  any: {name: any, counts: [2, 3, 4, 5, 6, 7, 8]}
  nvlink: {name: nvlink, counts: [2, 4, 8], same: 'gpu.nvidia.com/partition{count}', selectors: ["has(device.attributes['gpu.nvidia.com'].partition{count})"]}
  pcie: {name: pcie, counts: [2, 3, 4, 5, 6, 7, 8], same: resource.kubernetes.io/pcieRoot, selectors: ["has(device.attributes['resource.kubernetes.io'].pcieRoot)", "!has(device.attributes['gpu.nvidia.com'].gpuModuleID)"]}
  numa2: {name: numa, counts: [2, 3, 4, 5, 6, 7, 8], same: resource.kubernetes.io/numaNode, selectors: ["has(device.attributes['resource.kubernetes.io'].numaNode)", "!has(device.attributes['gpu.nvidia.com'].gpuModuleID)"]}
  any2: {name: any, counts: [2, 3, 4, 5, 6, 7, 8], selectors: ["!has(device.attributes['gpu.nvidia.com'].gpuModuleID)"]}
  pcie2: {name: pcie, counts: [2, 3, 4, 5, 6, 7, 8], same: resource.kubernetes.io/pcieRoot, selectors: ["has(device.attributes['resource.kubernetes.io'].pcieRoot)"]}
  numa3: {name: numa, counts: [2, 3, 4, 5, 6, 7, 8], same: resource.kubernetes.io/numaNode, selectors: ["has(device.attributes['resource.kubernetes.io'].numaNode)"]}
  numa4: {name: numa, counts: [2, 3, 4, 5, 6, 7, 8], same: gpu.amd.com/numaNode, selectors: ["has(device.attributes['gpu.amd.com'].numaNode)"]}
  neuronlink: {name: neuronlink, counts: [4, 8], same: 'resource.aws.com/devicegroup{count}_id', selectors: ["has(device.attributes['resource.aws.com'].devicegroup{count}_id)"]}
  any3: {name: any, counts: [4, 8]}
{{- end }}
