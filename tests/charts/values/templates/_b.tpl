{{ define "winner" }}b{{ end }}
