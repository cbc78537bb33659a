{{ include "cases" (dict "name" "encodings" "root" .) }}
{{ define "encodings" }}
{{ toYaml .Values.awkward }}
{{ toYaml .Values.absent }} {{ toYaml "a" }} {{ toYaml list }} {{ toYaml .Values.large }}
{{ toJson .Values.awkward }} {{ toJson "<a&b>" }} {{ toRawJson "<a&b>" }} {{ toJson .Values.small }}
{{ toPrettyJson .Values.nested }}
{{ toToml .Values.toml }}
{{ fromYaml "a: [1, yes, 010]\nb: {c: ~}" }} {{ fromYaml "" }} {{ hasKey (fromYaml "- a") "Error" }} {{ fromYamlArray "- a\n- 1" }}
{{ fromJson "{\"a\": 10000000}" }} {{ fromJsonArray "[1]" }} {{ hasKey (fromJson "{") "Error" }}
{{ b64enc "hé" }} {{ b64dec "aGk=" }} {{ b64dec "/w==" | b64enc }} {{ b32enc "hi" }} {{ b32dec "NBUQ====" }}
{{ sha1sum "a" }} {{ sha256sum "a" }} {{ adler32sum "abc" }}
{{ end }}
