{{ include "cases" (dict "name" "objects" "root" .) }}
{{ define "objects" }}
{{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.Service }} {{ .Release.Revision }} {{ .Release.IsInstall }}
{{ .Chart.Name }} {{ .Chart.Version }} {{ .Chart.AppVersion }} {{ .Chart.Keywords }} {{ .Chart.Annotations.category }} {{ (first .Chart.Maintainers).URL }}
{{ .Template.Name }} {{ .Template.BasePath }} {{ .Values.AsMap.count }}
{{ with .Capabilities }}{{ .KubeVersion }} {{ .KubeVersion.Minor }} {{ .KubeVersion.GitVersion }} {{ .APIVersions.Has "apps/v1" }} {{ .APIVersions.Has "apps/v9" }}{{ end }}
{{ .Files.Get "files/a.txt" | quote }} {{ .Files.Get "files/hidden.bak" | quote }} {{ .Files.Get "../values/values.yaml" | quote }} {{ .Files.Lines "files/a.txt" }}
{{ range $name, $_ := .Files.Glob "files/**" }}{{ $name }} {{ end }}{{ len (.Files.Glob "files/*.{txt,md}") }}
{{ (.Files.Glob "files/**").AsConfig }}
{{ (.Files.Glob "files/*").AsSecrets }}
{{ end }}
