{{ include "cases" (dict "name" "numbers" "root" .) }}
{{ define "numbers" }}
{{ add 1 "2" 3.9 }} {{ add1 1 }} {{ sub 1 3 }} {{ mul 2 .Values.count }} {{ div 7 2 }} {{ mod 7 2 }} {{ max 1 3 }} {{ min 1 "0" }}
{{ addf 0.1 0.2 }} {{ subf 1 0.9 }} {{ mulf 1.1 3 }} {{ divf 1 3 }} {{ divf 200 3 }} {{ maxf 1 1.5 }} {{ minf 1 1.5 }} {{ add1f 0.1 }}
{{ floor 1.5 }} {{ ceil 1.1 }} {{ round 1.256 2 }} {{ int "0x10" }} {{ int "1.0" }} {{ int "1.5" }} {{ int64 true }} {{ atoi "7" }} {{ float64 "1e3" }} {{ toDecimal "0644" }}
{{ until 3 }} {{ until -2 }} {{ untilStep 1 8 3 }} {{ seq 3 }} {{ seq 5 3 }} {{ seq 0 2 5 }}
{{ range list ">=1.2" ">1.2" "<=1.2" "~1.2.1" "^1.0" "1.x" "1.0 - 1.2" "<1.0 || >= 1.2.3, <2" "!=1.2.3" "*" }}{{ semverCompare . "v1.2.3" }} {{ end }}
{{ semverCompare ">=1.2" "1.3.0-gke.1" }} {{ semverCompare ">=1.2-0" "1.3.0-gke.1" }} {{ semverCompare "^0.2" "0.3.0" }}
{{ $v := semver "v1.2.3-rc.1+b" }}{{ $v }} {{ $v.Minor }} {{ $v.Prerelease }} {{ $v.Original }} {{ $v.Compare (semver "1.2.3") }}
{{ end }}
