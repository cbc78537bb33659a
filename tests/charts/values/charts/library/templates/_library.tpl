{{ define "winner" }}library{{ end }}
{{ define "blank" }}library{{ end }}
