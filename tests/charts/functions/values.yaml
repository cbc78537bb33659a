count: 2
large: 12345678
small: 0.00001
half: 0.5
zero: 0
empty: ""
list: [b, a, 1, true, b]
nested: {a: {b: 1, c: ""}, d: [1], e: false}
template: "{{ .Release.Name }}-{{ .Values.count }}{{ .Values.absent }}"
awkward:
  a10: "yes"
  a9: "1e3"
  a_b: "1:30"
  aB: "2024-01-02"
  "1": "0x10"
  blank: ""
  colon: "a: b"
  quote: "'quoted' and \"quoted\""
  dash: "- a"
  tab: "a\tb"
  emoji: "é 🚀"
  lines: "one\n\ntwo\n"
  kept: " one\n\n"
  spaced: "one \ntwo"
  long: one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
  longQuoted: "*one two three four five six seven eight nine ten eleven twelve thirteen fourteen  fifteen sixteen"
  longEscaped: "\tone two three four five six seven eight nine ten eleven twelve thirteen fourteen  fifteen sixteen"
  lists: [[1, 2], [], {}, {a: [x, "two\nlines"], b: null}, 1.5, 1e21, 10000000]
  z: "ends\n"
toml: {name: x, port: 80, tags: [a, b], table: {"a.b": true, inner: {c: 0.5}}, rows: [{a: 1}, {a: 2}]}
