{{ include "cases" (dict "name" "collections" "root" .) }}
{{ define "collections" }}
{{ $l := .Values.list }}{{ first $l }} {{ last $l }} {{ rest $l }} {{ initial $l }} {{ reverse $l }} {{ uniq $l }} {{ len $l }}
{{ append $l 2 }} {{ prepend $l 2 }} {{ concat $l (list 3) }} {{ without $l "b" 1 }} {{ has 1.0 $l }} {{ has 1 nil }}
{{ compact (list 0 "" 1) }} {{ slice $l 1 3 }} {{ chunk 2 $l }} {{ sortAlpha $l }} {{ toStrings $l }} {{ index $l 1 }}
{{ $d := dict "a" 1 "b" (dict "c" 2) "odd" }}{{ $d }} {{ get $d "z" | quote }} {{ hasKey $d "a" }} {{ index $d "b" "c" }} {{ keys $d | sortAlpha }}
{{ pick $d "a" "z" }} {{ omit $d "a" }} {{ pluck "a" $d (dict "a" 2) }} {{ dig "b" "c" 0 $d }} {{ dig "b" "z" 9 $d }} {{ values $d.b }}
{{ $same := $d.b }}{{ $copy := deepCopy $d }}{{ $_ := set $same "n" 1 }}{{ $_ := unset $d "a" }}{{ $d }} {{ $copy }}
{{ $weak := dict "a" (dict "b" 2 "c" "x" "n" 3) "d" (list 2) "e" true "f" nil "g" 0 }}
{{ merge (deepCopy .Values.nested) (deepCopy $weak) | toJson }}
{{ mergeOverwrite (deepCopy $weak) (deepCopy .Values.nested) | toJson }}
{{ mergeOverwrite (dict "a" 1 "b" (list 1) "c" (dict "x" 1) "e" (dict "x" 1)) (dict "a" nil "b" list "c" dict "e" "s") | toJson }}
{{ merge (dict "a" nil "b" list "c" dict "d" "s" "e" (dict "x" 1)) (dict "a" 1 "b" (list 1) "c" (dict "x" 1) "d" (dict "y" 1) "e" "s") | toJson }}
{{ $target := dict }}{{ $_ := merge $target $d }}{{ $_ := set $target.b "shared" true }}{{ $d }}
{{ end }}
