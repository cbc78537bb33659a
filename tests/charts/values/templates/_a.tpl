{{ define "winner" }}a{{ end }}
{{ define "blank" }} {{ end }}
