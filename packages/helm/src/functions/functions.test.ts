import { describe, expect, it } from "vitest";
import { compareWithHelm, lines, render } from "../../test/expressions.js";
import { functions } from "./index.js";

const fixture = {
  values: {
    map: { a: { b: 1, off: false }, list: [1, "two"], big: 12_345_678, empty: "" },
    sentence: "word ".repeat(40).trim(),
    script: "#!/bin/sh\n  echo 'hi'\n\n",
    tables: {
      title: "t",
      ports: [{ n: 1 }, { n: 2.5, deep: { "a b": [] } }],
      mixed: [1, { k: "v" }],
      sub: { sub: { on: true } },
    },
  },
  files: { "conf/a.conf": "one\ntwo\n", "conf/b.yaml": "é: 1", "conf/deep/c.conf": "", "top.txt": "x" },
};

const templates = lines`
  {{ hello }} {{ toString 1.5 }} {{ toStrings (list 1 nil "a") }} {{ quote 1 nil "a\"é\n\u00a0" }} {{ squote "a'" nil 2 }} {{ cat 1 nil "a" }}
  {{ join "," (list 1 nil "a") }} {{ join "," "a" }} {{ splitList "" "aé" }} {{ split "," "a,b" }} {{ splitn "," 2 "a,b,c" }}
  {{ $l := splitList "," "b,a" }}{{ sortAlpha $l }} {{ $l }} {{ sortAlpha (list 10 9 "B" "a") }} {{ sortAlpha nil }}
  {{ indent 2 "a\n\nb\n" }}{{ nindent 1 "" }} {{ repeat 2 "ab" }} {{ replace "" "-" "aé" }} {{ replace "a" "$&" "aa" }} {{ plural "one" "many" 1 }}
  {{ contains "b" "abc" }} {{ hasPrefix "a" "abc" }} {{ hasSuffix "a" "abc" }} {{ trim "\u00a0 à \u2003\n" }} {{ trimAll "é-" "-éaè-" }} {{ trimall "a" "aba" }}
  {{ trimPrefix "a" "aab" }} {{ trimSuffix "" "ab" }} {{ trunc 2 "aéb" }} {{ trunc -2 "abc" }} {{ trunc -9 "abc" }} {{ substr 1 -1 "abc" }} {{ substr -1 2 "abc" }}
  {{ abbrev 5 "hello world" }} {{ abbrevboth 5 10 "1234 5678 9123 4567" }} {{ wrap 5 "aaa bbbbbbb c d" }} {{ wrapWith 3 "|" "aaaaaaa b" }} {{ nospace "a à b" }} {{ initials "foo bar" }}
  {{ upper "aßé" }} {{ lower "AİΣ" }} {{ title "a-b c_d e'f" }} {{ untitle "Ab Cd" }} {{ swapcase "aB c" }} {{ camelcase "http_SERVER x-yZ" }} {{ snakecase "HTTPServer2xx" }} {{ kebabcase "Bld4Floor3rd" }}
  {{ base "a/b/" }} {{ dir "a/b/../c" }} {{ clean "/../a//b/." }} {{ ext "a.b/c.tar.gz" }} {{ isAbs "/a" }} {{ osBase "" }} {{ osDir "a" }} {{ osClean "../../a" }} {{ osExt "a.b/c" }} {{ osIsAbs "a" }}
  {{ html "<a href='x'>&" nil }} {{ js "'<=>\u2028é" }} {{ urlquery "a b/é" 1 }}
  {{ int "0x10" }} {{ int "010" }} {{ int "1.00" }} {{ int "1.5" }} {{ int "1e3" }} {{ int64 -2.9 }} {{ float64 "1e3" }} {{ float64 "1_0" }} {{ atoi "010" }} {{ atoi "99999999999999999999" }} {{ toDecimal "0755" }}
  {{ add 9223372036854775807 1 }} {{ add1 "2" }} {{ sub 1 2.9 }} {{ mul 2 3 4 }} {{ div -7 2 }} {{ mod -7 2 }} {{ max 1 "3" }} {{ biggest 1 2 }} {{ min 1 nil }}
  {{ addf 0.1 0.2 }} {{ add1f 1.1 }} {{ subf 1 0.9 }} {{ mulf 1.1 1.1 }} {{ divf 2 3 }} {{ divf -1 3e10 }} {{ maxf 1 2.5 }} {{ minf 1 2.5 }} {{ ceil -0.5 }} {{ floor "1.9" }} {{ round 2.345 2 }} {{ round -2.2 0 }} {{ round 2.3 0 0.2 }}
  {{ until -2 }} {{ untilStep 0 7 3 }} {{ seq 3 }} {{ seq 2 -1 }} {{ seq 0 2 5 }}
  {{ default 1 0 }} {{ default 1 }} {{ empty (dict) }} {{ coalesce 0 "" 2 }} {{ all 1 "" }} {{ any 0 1 }} {{ ternary 1 2 false }}
  {{ typeIs "int" 1 }} {{ typeIsLike "semver.Version" (semver "1") }} {{ kindOf nil }} {{ kindIs "slice" (until 1) }} {{ deepEqual 1 1.0 }} {{ deepEqual (list "a") (splitList "," "a") }}
  {{ $c := deepCopy .Values.map }}{{ $_ := set $c.a "b" 2 }}{{ .Values.map.a.b }} {{ typeOf (mustDeepCopy .Values) }} {{ deepEqual (deepCopy .Values.map) .Values.map }} {{ (deepCopy .).Files.Get "top.txt" }}
  {{ $l := tuple 1 2 "" 2 }}{{ append $l 3 }} {{ push $l 3 }} {{ prepend $l 0 }} {{ first $l }} {{ last $l }} {{ rest $l }} {{ initial $l }} {{ reverse $l }} {{ compact $l }} {{ uniq $l }} {{ without $l 2 }} {{ has 2 $l }} {{ slice $l 1 2 }} {{ chunk 3 $l }} {{ concat $l (until 1) }}
  {{ $l := list 1 2 "" 2 }}{{ mustAppend $l 3 }} {{ mustPush $l 3 }} {{ mustPrepend $l 0 }} {{ mustFirst $l }} {{ mustLast $l }} {{ mustRest $l }} {{ mustInitial $l }} {{ mustReverse $l }} {{ mustCompact $l }} {{ mustUniq $l }} {{ mustWithout $l 2 }} {{ mustHas 2 nil }} {{ mustSlice $l 1 }} {{ mustChunk 3 list }}
  {{ concat list list | toJson }} {{ rest list | toYaml }} {{ list | toYaml }} {{ compact list | toJson }} {{ slice list 0 0 }} {{ has 1 .Values.map.list }} {{ uniq (list 1 1.0 (int64 1) (list 1) (list 1)) }}
  {{ $d := dict 1 2 "odd" }}{{ get $d "1" }} {{ get $d "no" | quote }} {{ hasKey $d "odd" }} {{ unset $d "odd" }} {{ pluck "1" $d $d }} {{ keys $d }} {{ values $d }} {{ pick .Values.map "big" "no" }} {{ omit .Values.map "a" "no" }} {{ dig "a" "b" 0 .Values.map }} {{ dig "x" "y" 0 .Values.map }}
  {{ merge .Values.map (dict "a" (dict "off" true "c" 1) "empty" 1 "list" (list 3) "nil" nil) }} {{ mustMerge (.Values.none) (dict "a" 1) }} {{ merge (dict) . | keys | sortAlpha }}
  {{ mergeOverwrite .Values.map (dict "a" (dict "b" 0) "list" list "big" nil) }} {{ mustMergeOverwrite (dict "a" 1) (dict "a" dict) }} {{ (mergeOverwrite (deepCopy .) (dict "Values" (dict "x" 1))).Values.x }}
  {{ $a := dict }}{{ $_ := merge $a .Values.map }}{{ $_ := set $a.a "shared" 1 }}{{ .Values.map.a }}
  {{ $a := merge (dict "s" (split "," "a")) (dict "s" (split "," "b,c")) }}{{ $a }} {{ (mergeOverwrite (deepCopy .) .).Capabilities.KubeVersion.Major }}
  {{ b64enc "é" }} {{ b64dec "/w==" }} {{ b64dec "a b" }} {{ b32enc "abcdef" }} {{ b32dec "MFRA====" }} {{ sha1sum "é" }} {{ sha256sum "é" }} {{ sha512sum "é" }} {{ adler32sum "é" }}
  {{ toJson .Values.map }} {{ mustToJson "<é\u2028\xff\x7f>" }} {{ toRawJson "<&>" }} {{ mustToRawJson nil }} {{ toPrettyJson .Values.tables }} {{ mustToPrettyJson list }} {{ toJson (float64 "NaN") }}
  {{ fromJson "{\"a\":1e6}" }} {{ fromJson "[]" }} {{ fromJson "null" | toJson }} {{ fromJsonArray "{}" }} {{ mustFromJson "\"\\ud83d\\ude00\"" }}
  {{ toYaml .Values }}
  {{ toYamlPretty .Values }}
  {{ toYaml .Values.sentence }} {{ toYaml .Values.script }} {{ mustToYaml nil }} {{ toYaml "" }} {{ toYaml "\xff" }} {{ toYamlPretty "\xff" }} {{ toYamlPretty (repeat 60 "\xff") }} {{ toYaml (dict .Values.sentence (list 1)) }}
  {{ toYaml (dict "a10" "yes" "a2" "1:30" "a_" "2024-01-01" "A" "0o7" "a01" "😀" "10" "a: b" "9" "<<" "<<" "~") }}
  {{ fromYaml "a: &x {b: 1e6, c: yes}\nd: {<<: *x}\n1: 2024-01-01" }} {{ fromYaml "" | toJson }} {{ fromYaml "text" }} {{ fromYaml "a: [" }} {{ fromYaml "a: .inf" }} {{ fromYamlArray "- 1" }} {{ fromYamlArray "a: 1" }} {{ fromYamlArray "" | toJson }}
  {{ toToml .Values.tables }} {{ mustToToml .Values.map }} {{ toToml (dict "a" (list nil)) }}
  {{ $t := fromToml "a = 1\nb = 1.0\nt = 2024-01-02T03:04:05Z\n[[c]]\nd = ['é']" }}{{ range $t }}{{ typeOf . }} {{ end }}{{ toJson $t }} {{ hasKey (fromToml "=") "Error" }}
  {{ regexMatch "(" "a" }} {{ mustRegexMatch "^\\pL+$" "é" }} {{ regexFind "[0-9]+" "a12" }} {{ mustRegexFind "x" "a" }} {{ regexFindAll "x" "a" -1 | toJson }} {{ mustRegexFindAll "a*" "baab" -1 | toJson }}
  {{ regexReplaceAll "(a)" "ab" "$1x|$1-" }} {{ mustRegexReplaceAll "a*" "baac" "-" }} {{ regexReplaceAllLiteral "a" "ab" "$0" }} {{ mustRegexReplaceAllLiteral "\\Q.\\E" "a.b" "" }} {{ regexSplit ",+" "a,,b," -1 | toJson }} {{ mustRegexSplit "" "abc" 2 }} {{ regexQuoteMeta "a.b-c[1]" }}
  {{ $v := semver "v1.2-rc.1+b" }}{{ $v }} {{ $v.Major }} {{ typeOf $v.Minor }} {{ eq $v.Patch 0 }} {{ $v.Prerelease }} {{ $v.Metadata }} {{ $v.Original }} {{ $v.IncMinor }} {{ $v.IncPatch.IncPatch }} {{ semver "2" | $v.Compare }} {{ $v.LessThan $v }} {{ toJson $v }} {{ quote $v }}
  {{ semverCompare ">=1.19-0" "v1.33.4-gke.1" }} {{ semverCompare ">=1.19" "v1.33.4-gke.1" }} {{ semverCompare ">= 1.2-0 < 2" "1.5.0-a" }} {{ semverCompare "1.2 - 1.4" "1.4.9" }} {{ semverCompare "^0.0" "0.0.9" }}
  {{ $t := mustToDate "2006-01-02T15:04:05Z07:00" "2024-01-31T23:30:00.5Z" }}{{ $t }} {{ date "Jan _2 3PM" $t }} {{ htmlDate 0 }} {{ htmlDateInZone $t "Asia/Tokyo" }} {{ dateInZone "15:04 MST" $t "Europe/London" }} {{ date_in_zone "-07:00" $t "x" }} {{ unixEpoch $t }} {{ toYaml $t }} {{ toDate "2006" "x" }}
  {{ $t := toDate "2006-01-02 Z07" "2024-01-31 Z" }}{{ dateModify "-1.5h" $t }} {{ date_modify "x" $t }} {{ mustDateModify "1ms" $t }} {{ (must_date_modify "90m" $t).Sub $t }} {{ $t.AddDate 0 1 0 }} {{ $t.Month }} {{ $t.Weekday | printf "%d" }} {{ $t.UTC.Format "2006" }} {{ $t.Unix }} {{ $t.Before now }} {{ $t.YearDay }}
  {{ duration "3725" }} {{ duration 60 }} {{ duration (int64 60) }} {{ durationRound "49h" }} {{ durationRound "1h" }} {{ ago 4102444800 | hasPrefix "-" }} {{ now | kindOf }}
  {{ urlParse "https://u:p%40@[::1]:80/a%20b?q=1#f" }} {{ urlJoin (dict "scheme" "s" "host" "h" "path" "a b" "query" "q") }} {{ urlParse "redis:6379" }}
  {{ randAlphaNum 8 | regexMatch "^[[:alnum:]]{8}$" }} {{ randAlpha 3 | regexMatch "^[[:alpha:]]{3}$" }} {{ randNumeric 3 | regexMatch "^\\d{3}$" }} {{ randAscii 9 | len }} {{ randAlpha -1 }} {{ randBytes 4 | len }} {{ randInt 3 4 }} {{ uuidv4 | len }} {{ shuffle "cbé" | splitList "" | sortAlpha }}
  {{ bcrypt "a" | trunc 7 }} {{ bcrypt (repeat 73 "a") }} {{ htpasswd "a:b" "c" }} {{ encryptAES "k" "é" | decryptAES "k" }} {{ derivePassword 2 "long" "p" "u" "s" }} {{ derivePassword 1 "x" "p" "u" "s" }}
  {{ range list "ecdsa" "ed25519" "x" }}{{ genPrivateKey . | splitList "\n" | first }}{{ end }}
  {{ $k := genPrivateKey "ecdsa" }}{{ $ca := genCAWithKey "ca" 1 $k }}{{ typeOf $ca }} {{ eq $ca.Key $k }} {{ toJson $ca | fromJson | keys | sortAlpha }} {{ eq (buildCustomCert (b64enc $ca.Cert) (b64enc $k)) $ca }}
  {{ .Files.Get "conf/b.yaml" }} {{ .Files.Get "../x" }} {{ .Files.GetBytes "top.txt" }} {{ .Files.GetBytes "top.txt" | toString }} {{ .Files.GetBytes "top.txt" | toJson }} {{ .Files.Lines "conf/a.conf" }} {{ .Files.Lines "no" }} {{ typeOf .Files }} {{ "top.txt" | .Files.Get }}
  {{ range list "conf/*" "**.conf" "conf/**" "*/?.{conf,yaml}" "[a-u]*" "[!c]*" "conf/**/*" "conf/**/a.conf" "conf/**/c.conf" "[" "no" "{top,x}.txt" "top\\.txt" }}{{ range $name, $_ := $.Files.Glob . }}{{ $name }} {{ end }};{{ end }}
  {{ (.Files.Glob "conf/**").AsConfig }} {{ (.Files.Glob "conf/*").AsSecrets }} {{ (.Files.Glob "no").AsConfig }} {{ (.Files.Glob "*.txt") | toYaml }} {{ .Files.Glob "no" | empty }}
  {{ typeOf .Values }} {{ typeOf .Values.AsMap }} {{ (.Values.Table "map.a").YAML }} {{ .Values.PathValue "map.a.b" }} {{ typeOf (set .Values "a" 1) }}
  {{ toJson .Chart }} {{ typeOf .Chart.Annotations }} {{ .Chart.Annotations.none | quote }} {{ .Chart.name }} {{ .Release }} {{ typeOf .Release.Revision }} {{ typeOf .Subcharts }}
  {{ with .Capabilities }}{{ .KubeVersion }} {{ .KubeVersion.Version }} {{ .KubeVersion.GitVersion }} {{ .KubeVersion.String }} {{ .KubeVersion.Minor }} {{ toJson .KubeVersion }} {{ .APIVersions.Has "apps/v1" }} {{ has "v1" .APIVersions }} {{ typeOf .APIVersions }} {{ kindOf . }} {{ .HelmVersion.KubeClientVersion }}{{ end }}
  {{ toString .Capabilities.KubeVersion }}
  {{ .Capabilities.KubeVersion | printf "%s" }} {{ $k := .Capabilities.KubeVersion }}{{ $k }} {{ $k.GitVersion }}
  {{ with dict "k" .Capabilities.KubeVersion }}{{ .k }} {{ .k.Version }}{{ end }}
  {{ default .Capabilities.KubeVersion "" }}
  {{ regexMatch "{(v[0-9])*[^}]*}}$" (.Capabilities | toString) }}
`;

describe("template functions", () => {
  it("give what helm's give", async () => {
    expect(await compareWithHelm(templates, fixture)).toEqual({ differences: [], refused: [] });
  });

  it("fail where helm's fail", async () => {
    const failing = lines`
      {{ div 1 0 }}
      {{ divf 1 0 }}
      {{ substr 2 1 "abc" }}
      {{ repeat -1 "a" }}
      {{ first nil }}
      {{ append "a" 1 }}
      {{ slice (list 1) 0 2 }}
      {{ set (.Values.none) "a" 1 }}
      {{ dig "map" "big" "x" 0 .Values.AsMap }}
      {{ dig "map" 0 .Values }}
      {{ deepCopy nil }}
      {{ mustToJson (float64 "Inf") }}
      {{ mustFromJson "{" }}
      {{ regexFind "(?=a)" "a" }}
      {{ mustRegexMatch "(" "a" }}
      {{ semver "1.2.3.4" }}
      {{ semver "1.0.0-01" }}
      {{ semverCompare "" "1" }}
      {{ semverCompare ">1" "latest" }}
      {{ semverCompare ">1" .Capabilities.KubeVersion }}
      {{ mustToDate "2006-01-02" "2023-02-29" }}
      {{ mustDateModify "1d" now }}
      {{ urlParse "http://h:port" }}
      {{ randInt 1 1 }}
      {{ decryptAES "k" "YQ==" }}
      {{ genCAWithKey "ca" 1 "no key" }}
      {{ genSelfSignedCert "a" (list "no ip") nil 1 }}
      {{ genSelfSignedCert "a" nil (splitList "," "a") 1 }}
      {{ genSignedCert "a" nil nil 1 (dict "Cert" "" "Key" "") }}
      {{ buildCustomCert "YQ==" "YQ==" }}
      {{ .Capabilities.None }}
      {{ (dict "k" .Capabilities.KubeVersion).k.GitVersion }}
      {{ .Values.Table "none" }}
      {{ call .Values }}
    `;
    expect(await compareWithHelm(failing, fixture)).toEqual({ differences: [], refused: failing });
  });

  it("all have a case above, but for the engine's own and those that make RSA keys", () => {
    const used = new Set(templates.join().match(/\w+/g));
    const elsewhere =
      /^(gen(CA|Signed|SelfSigned)|(and|or|not|ne|lt|le|gt|ge|index|call|print|println|include|tpl|lookup|required|fail|getHostByName)$)/;
    expect([...functions.keys()].filter((name) => !used.has(name) && !elsewhere.test(name))).toEqual([]);
  });

  it("list keys and values in the order of the keys, where helm's order is random", async () => {
    expect(await render('{{ $d := dict "b" 1 "a" 2 }}{{ keys $d }} {{ values $d }}')).toBe("[a b] [2 1]");
  });
});
