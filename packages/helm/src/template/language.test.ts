import { describe, expect, it } from "vitest";
import { compareWithHelm, lines } from "../../test/expressions.js";

const values = {
  text: "héllo",
  big: 1_000_000,
  one: 1,
  zero: 0,
  list: ["a", 2, null, { k: "v" }],
  map: { b: 2, a: { c: true }, B: 1 },
  snippet: "{{ .Release.Name }}-{{ .Values.none }}",
};

describe("Go's template language", () => {
  it("renders as helm does", async () => {
    const templates = lines`
      a {{- 1 }} b {{ 2 -}} c {{- /* gone */ -}} d {{/* kept */}} e {{-3}} {{ 4  -}}  f }} { {
      {{ 0x10 }} {{ 0o17 }} {{ 017 }} {{ 0b11 }} {{ 1_000 }} {{ +1 }} {{ 1e3 }} {{ 1.0 }} {{ .5 }} {{ 0x1p-2 }} {{ 1e21 }}
      {{ 'a' }} {{ '\n' }} {{ 'é' }} {{ '\xff' }} {{ '\'' }} {{ "\x41\101\u00e9\U0001F600\a\"" }} {{ "}}" }} {{ "\xff" }}
      {{ typeOf 1 }} {{ typeOf 1.0 }} {{ typeOf 'a' }} {{ typeOf 0xe }} {{ typeOf .Values.one }} {{ typeOf (add 1) }} {{ indent 2.0 "x" }}
      {{ .Values }} {{ .Values.big }} {{ .Values.none }} {{ .Values.list }} {{ print .Values.none }} {{ list .Values.none }}
      {{ (.Values.none).deeper.still }} {{ $none := .Values.none }}{{ $none.deeper }} {{ (dict "é" 1).é }} {{ (split "," "a")._5 | quote }}
      {{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ $x }}{{ end }}{{ $x }}{{ if true }}{{ $x = 3 }}{{ end }}{{ $x }}{{ $x := add $x 1 }}{{ $x }}
      {{ $x := 1 }}{{ if false }}{{ $x := 2 }}{{ else }}{{ $x }}{{ end }}{{ print ($y := 5) $y }}{{ $x:=7 }}{{ $x }}
      {{ print $.Values.one }}{{ with $ := dict "Values" (dict "one" 2) }}{{ print $.Values.one }}{{ end }}{{ print $.Values.one -}} {{ print $.Values.one -}} {{ "}}" }}{{ "}}a" }}
      {{ if $x := 0 }}a{{ else if $y := 2 }}{{ $x }}{{ $y }}{{ else }}c{{ end }}
      {{ with .Values.zero }}a{{ else with .Values.text }}{{ . }}{{ $.Values.one }}{{ else }}c{{ end }}
      {{ range $k, $v := .Values.map }}{{ $k }}={{ $v }};{{ end }}{{ range $v := .Values.list }}{{ $v }};{{ end }}
      {{ range 3 }}{{ . }}{{ end }}{{ range int64 2 }}{{ typeOf . }}{{ end }}{{ range -1 }}a{{ else }}none{{ end }}{{ range .Values.none }}{{ else }}none{{ end }}
      {{ range until 5 }}{{ if eq . 1 }}{{ continue }}{{ end }}{{ range until 5 }}{{ with . }}{{ break }}{{ end }}i{{ end }}{{ . }}{{ end }}
      {{ range until 2 }}{{ range list }}{{ else }}{{ break }}{{ end }}x{{ end }}
      {{ range until 2 }}{{ range list }}{{ else }}{{ continue }}{{ end }}x{{ end }}
      {{ $m := dict "a" 1 "b" 2 }}{{ range $k, $v := $m }}{{ $_ := set $m "b" 9 }}{{ $_ := set $m "c" 9 }}{{ $k }}{{ $v }}{{ end }}
      {{ $i := 9 }}{{ $v := 9 }}{{ range $i, $v = list "a" "b" }}{{ end }}{{ $i }}{{ $v }}
      {{ and 1 0 (fail "no") }} {{ or 0 "x" (fail "no") }} {{ and 1 2 }} {{ or .Values.none .Values.none }} {{ 3 | and 1 }} {{ not .Values.map }}
      {{ eq 1 2 1 }} {{ eq (int64 1) 1 }} {{ eq .Values.none nil }} {{ eq .Values.none "a" }} {{ ne .Values.map nil }} {{ lt "a" "b" }} {{ ge 2.0 .Values.one }}
      {{ len .Values.text }} {{ index .Values.text 1 }} {{ index .Values "list" 3 "k" }} {{ index .Values "none" }} {{ index .Values.map }}
      {{ print 1 2 "a" 3 nil }} {{ println 1 "a" }} {{ printf "%s %d" .Values.one .Values.big }} {{ printf "%s" .Values.none }} {{ printf "a" 1 }} {{ 1 | }}
      {{ define "d1" }}[{{ . }}{{ $ }}]{{ end }}{{ template "d1" }}{{ template "d1" 1 }}{{ include "d1" nil | upper }}{{ block "d2" 2 }}{{ . }}{{ end }}
      {{ define "d3" }}kept{{ end }}{{ define "d3" }} {{/* empty */}} {{ end }}{{ template "d3" }}
      {{ define "d4" }}{{ if . }}{{ include "d4" (sub . 1) }}x{{ end }}{{ end }}{{ include "d4" 990 | len }}
      {{ define "d5" }}{{ if . }}{{ template "d5" sub . 1 }}x{{ end }}{{ end }}{{ include "d5" 5000 | len }}
      {{ tpl .Values.snippet . }} {{ tpl "" . }}|{{ tpl "<no value>" . }}|{{ tpl "{{ tpl \"{{ . }}\" . }}" 1 }}
      {{ define "d6" }}outer{{ end }}{{ define "d7" }}{{ include "d6" . }}{{ end }}{{ tpl "{{ define \"d6\" }}inner{{ end }}{{ template \"d7\" }}" . }}{{ include "d6" . }}
      {{ required "why" 0 }} {{ required "why" false }} {{ required "why" list }} {{ lookup "v1" "Secret" "a" "b" }} {{ getHostByName "localhost" }}
    `;
    expect(await compareWithHelm(templates, { values })).toEqual({ differences: [], refused: [] });
  });

  it("refuses what helm refuses", async () => {
    const templates = lines`
      {{
      {{ }}
      {{ /* spaced */ }}
      {{/* open }}
      {{ "open }}
      {{ "\q" }}
      {{ 'ab' }}
      {{ 1x }}
      {{ 08 }}
      {{ 9223372036854775808 }}
      {{ (1 }}
      {{ 1) }}
      {{ nil }}
      {{ 1 2 }}
      {{ 1 | 2 }}
      {{ "a".b }}
      {{ .Values.a-b }}
      {{ $x }}
      {{ $x = 1 }}
      {{ $x := 1 }}{{ $x=2 }}
      {{ $x, $y := list }}
      {{ if false }}{{ $x := 1 }}{{ else }}{{ $x }}{{ end }}
      {{ if true }}{{ $x := 1 }}{{ end }}{{ $x }}
      {{ $x := 1 }}{{ define "e0" }}{{ $x }}{{ end }}
      {{ if true }}
      {{ if }}{{ end }}
      {{ end }}
      {{ if 1 }}{{ else }}{{ else }}{{ end }}
      {{ if 1 }}{{ else with 1 }}{{ end }}
      {{ range list }}{{ else if 1 }}{{ end }}
      {{ break }}
      {{ range list }}{{ else }}{{ continue }}{{ end }}
      {{ if 1 }}{{ define "e1" }}{{ end }}{{ end }}
      {{ define "e2" }}a{{ end }}{{ define "e2" }}b{{ end }}
      {{ template .Values.text }}
      {{ template "none" }}
      {{ include "none" . }}
      {{ define "e3" }}{{ include "e3" . }}{{ end }}{{ include "e3" . }}
      {{ tpl "{{ define \"e4\" }}{{ end }}" . }}{{ include "e4" . }}
      {{ tpl "{{" . }}
      {{ if false }}{{ noSuchFunction }}{{ end }}
      {{ env "HOME" }}
      {{ expandenv "$HOME" }}
      {{ .Values.none.deeper }}
      {{ .Values.text.deeper }}
      {{ .Values.text 1 }}
      {{ range .Values.list }}{{ if not . }}{{ .k }}{{ end }}{{ end }}
      {{ range .Values.text }}{{ end }}
      {{ range .Values.one }}{{ end }}
      {{ range $i, $v := 2 }}{{ end }}
      {{ eq .Values.one 1 }}
      {{ eq .Values.map .Values.map }}
      {{ eq .Values.list "a" }}
      {{ lt .Values.none 1 }}
      {{ len .Values.none }}
      {{ index .Values.list 4 }}
      {{ index .Values.list .Values.one }}
      {{ index .Values "none" "deeper" }}
      {{ upper .Values.none }}
      {{ .Values.none | upper }}
      {{ upper 1 }}
      {{ upper "a" "b" }}
      {{ indent .Values.one "a" }}
      {{ indent (add 1) "a" }}
      {{ hasKey .Values.none "a" }}
      {{ hasKey (split "," "a") "a" }}
      {{ ternary 1 2 .Values.text }}
      {{ required "why" .Values.none }}
      {{ required "why" "" }}
      {{ fail "why" }}
    `;
    expect(await compareWithHelm(templates, { values })).toEqual({ differences: [], refused: templates });
  });
});
