{{ include "cases" (dict "name" "strings" "root" .) }}
{{ define "strings" }}
{{ trim " a " }}|{{ trimAll "-" "--a-" }}|{{ trimPrefix "a" "aab" }}|{{ trimSuffix "b" "abb" }}|{{ nospace "a b" }}
{{ trunc 2 "abc" }} {{ trunc -2 "abc" }} {{ substr 1 9 "abc" }} {{ abbrev 5 "abcdefg" }} {{ repeat 2 "ab" }} {{ initials "a bc" }}
{{ upper "é" }} {{ lower "AB" }} {{ title "a b-c d_e" }} {{ untitle "A B" }} {{ swapcase "aB" }} {{ plural "a" "b" 2 }}
{{ range list "fooBar" "HTTPServer" "foo_bar-baz" "http2xx" "Bld4Floor3rd" "a.bC" "s3Url" }}{{ snakecase . }} {{ kebabcase . }} {{ end }}
{{ camelcase "foo_bar-baz" }} {{ camelcase "_a__b" }} {{ wrap 5 "ab cd efghijk l" | toJson }} {{ wrapWith 3 "|" "abcdefg h" }}
{{ quote "a\"" 1 nil }} {{ squote "a" }} {{ cat "a" 1 nil "b" }} {{ quote .Values.absent }} {{ toString .Values.absent }}
{{ "a\nb" | indent 2 | toJson }} {{ "" | nindent 1 | toJson }} {{ replace "a" "bb" "aca" }}
{{ contains "b" "abc" }} {{ hasPrefix "b" "abc" }} {{ hasSuffix "c" "abc" }} {{ len "é" }}
{{ split "," "a,b" }} {{ splitn "," 2 "a,b,c" }} {{ splitList "" "ab" }} {{ splitList "," "" | len }} {{ join "-" .Values.list }} {{ join "-" "a" }}
{{ regexMatch "^[\\w-.]+\\d{2}$" "a-b12" }} {{ regexFind "[0-9]+" "a12b3" }} {{ regexFindAll "[a-z]" "a1b2c" 2 }} {{ regexMatch "{{a}}" "{{a}}" }}
{{ regexReplaceAll "(a+)(b)" "aab ab" "${2}$1-$1x" }} {{ regexReplaceAllLiteral "a" "aba" "$1" }} {{ regexSplit ",+" "a,,b," -1 | toJson }} {{ regexQuoteMeta "a.b" }}
{{ base "/a/b.c/" }} {{ dir "/a/b/c" }} {{ dir "a" }} {{ clean "a/../../b/./c" }} {{ ext "a.b/c.d" }} {{ isAbs "a" }}
{{ urlParse "https://u:p@example.com:80/a%20b?q=1#f" | toJson }} {{ urlquery "a b&c" }}
{{ urlJoin (dict "scheme" "https" "host" "example.com" "path" "a b" "query" "q=1") }}
{{ end }}
