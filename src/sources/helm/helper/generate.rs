//! Fills in the helper's templates. In those, a line that starts with `?word ` is kept only if the
//! chart needs that part, and `?!word ` only if it does not; `@NAME@` is filled in here.

use std::collections::BTreeSet;

use super::cases::joined;
use super::coverage::{Coverage, Feature};
use super::known::{self, ClaimSource};
use super::pods::{self, indented};
use super::stop;
use super::table::{Table, Variant};
use super::text::{literal, literals, wrap};
use crate::catalog::sharing::SHARING;
use crate::catalog::{Adapter, Catalog};
use crate::config::Settings;
use crate::migrate::hazards::SCHEDULERS;

const CLAIM: &str = include_str!("claim.tpl");
const CONVERT: &str = include_str!("convert.tpl");
const KNOWN: &str = include_str!("known.tpl");
const BORROW: &str = include_str!("borrow.tpl");

/// The helper below its header. `prefix` starts the names of its templates.
pub fn body(prefix: &str, coverage: &Coverage, settings: &Settings, catalog: &Catalog) -> String {
    let row = |resource: &String| catalog.accelerators().find(|row| row.resource == *resource);
    let table = |row| Table::of(row, &settings.claims, coverage);
    let tables = Vec::from_iter(coverage.accelerators.iter().filter_map(row).filter_map(table));
    let generator = Generator { prefix, coverage, settings, catalog, tables };

    let converts = !coverage.kinds.is_empty();
    let parts = [
        (CLAIM, true),
        (KNOWN, !coverage.known.is_empty()),
        (CONVERT, converts),
        (BORROW, converts && coverage.has(Feature::InitContainers)),
    ];
    let source =
        parts.into_iter().filter(|(_, is_needed)| *is_needed).flat_map(|(part, _)| part.lines());
    let lines =
        source.filter_map(|line| generator.wanted(line)).flat_map(|line| generator.fill_in(line));
    lines.flat_map(|line| wrap(&line)).map(|line| line + "\n").collect()
}

struct Generator<'g> {
    prefix: &'g str,
    coverage: &'g Coverage,
    settings: &'g Settings,
    catalog: &'g Catalog,
    tables: Vec<Table<'g>>,
}

impl Generator<'_> {
    fn wanted<'l>(&self, line: &'l str) -> Option<&'l str> {
        let Some(guarded) = line.strip_prefix('?') else { return Some(line) };
        let (word, rest) = guarded.split_once(' ').unwrap_or((guarded, ""));
        let holds =
            word.strip_prefix('!').map_or_else(|| self.needs(word), |word| !self.needs(word));
        holds.then(|| self.wanted(rest)).flatten()
    }

    fn needs(&self, part: &str) -> bool {
        let rows = || pods::rows(self.coverage, self.catalog).into_iter().map(|(_, row)| row);
        let adapts = |adapter| rows().any(|row| row.adapter == Some(adapter));
        let known = &self.coverage.known;
        match part {
            "toleration" => !self.settings.no_toleration,
            "profile" => self.tables.iter().any(|table| table.row.resource.contains('*')),
            "stops" => self.coverage.stops_at_unknown_limits(),
            "known" => !known.is_empty(),
            "table" => known.is_empty() || !self.tables.is_empty(),
            "placement" => self.coverage.reads_placement(),
            "filters" => known.iter().any(|case| case.when.has_filters()),
            "meters" => (known.iter().flat_map(|case| case.when.limits.keys()))
                .any(|name| SHARING.hami.is_meter(name)),
            "replaces" => known.iter().any(|case| !case.replaces.is_empty()),
            "others" => known.iter().any(|case| case.claims.len() > 1),
            "sharedClaim" => (known.iter().flat_map(|case| &case.claims))
                .any(|claim| matches!(claim.source, ClaimSource::Shared { .. })),
            "ray" => adapts(Adapter::Ray),
            "kserve" => adapts(Adapter::Kserve),
            "nim" => adapts(Adapter::Nim),
            "argo" => adapts(Adapter::Argo),
            "keeps" => rows()
                .flat_map(|row| row.keeps.keys())
                .any(|kept| self.coverage.accelerators.contains(kept)),
            _ => self.coverage.features.iter().any(|feature| feature.name() == part),
        }
    }

    fn fill_in(&self, line: &str) -> Vec<String> {
        let (margin, lines) = match line {
            "@NAMES@" => (4, self.names()),
            "@HASH@" => (6, Vec::from_iter(self.hash())),
            "@COUNTS@" => (4, self.count_guards()),
            "@DEVICES@" => (0, self.devices()),
            "@KNOWN@" => (0, known::lines(&self.coverage.known)),
            "@PODS@" => (8, pods::lines(self.coverage, self.catalog)),
            "@NODE_SELECTOR@" => (4, self.node_selector()),
            _ => {
                let word = |(at, part): (usize, &str)| match at % 2 {
                    1 => self.word(part).unwrap_or_else(|| format!("@{part}@")),
                    _ => part.to_owned(),
                };
                let is_filled_in = line.matches('@').count() > 1;
                (
                    0,
                    vec![if is_filled_in {
                        line.split('@').enumerate().map(word).collect()
                    } else {
                        line.to_owned()
                    }],
                )
            }
        };
        lines.into_iter().map(|line| " ".repeat(margin) + &line).collect()
    }

    fn word(&self, name: &str) -> Option<String> {
        let Settings { claims, no_toleration, node_selector, schedulers, .. } = self.settings;
        let optional =
            |is_there: bool, text: &str| if is_there { text.to_owned() } else { String::new() };
        Some(match name {
            "CHART" => self.prefix.to_owned(),
            "API_VERSION" => claims.version.api_version().to_owned(),
            "ACCELERATORS" => literal(&self.stems(true)),
            "NAMED" => literal(&self.stems(false)),
            "IN_LIMITS" => format!(r#"`"limits":\{{[^}}]*({})`"#, self.stems(false)),
            "SCHEDULERS" => {
                let known = ["default-scheduler"]
                    .into_iter()
                    .chain(SCHEDULERS.iter().map(|(name, _)| *name));
                let listed = literals(known.chain(schedulers.iter().map(String::as_str)));
                let allowed = self
                    .coverage
                    .allowed
                    .contains("unknown-scheduler")
                    .then(|| "$scheduler".to_owned());
                let of_cases = (self.coverage.schedulers.iter())
                    .map(|name| format!(r#"(empty $known | ternary "" {})"#, literal(name)));
                Vec::from_iter(listed.into_iter().chain(allowed).chain(of_cases)).join(" ")
            }
            "TOLERATIONS" => if *no_toleration {
                ".tolerations"
            } else {
                "(concat (default list .tolerations) $added)"
            }
            .to_owned(),
            "CASE" => [
                optional(self.tables.len() > 1, r#""resource" $resource "#),
                r#""count" $count"#.to_owned(),
                optional(self.needs("plain"), r#" "plain" $plain"#),
                optional(self.needs("profile"), r#" "profile" $profile"#),
            ]
            .concat(),
            "IS_UNKNOWN" => stop::condition(self.coverage),
            "FILTERS" => format!("`{}`", known::FILTERS.as_str()),
            "METERS" => {
                literals(SHARING.hami.meters().into_iter().map(|it| it.resource.as_str())).join(" ")
            }
            "FLAGS" => stop::flags(self.coverage, claims.sharing),
            "HASHED" => optional(self.hash().is_some(), " $hash"),
            "ANNOTATIONS" => optional(self.needs("hooks"), r#" "annotations" .annotations"#),
            "INHERITED" => {
                let fields = [
                    ("resourceClaims", true),
                    ("tolerations", !no_toleration),
                    ("nodeSelector", !node_selector.is_empty()),
                ];
                literals(fields.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field))
                    .join(" ")
            }
            _ => return None,
        })
    }

    /// A short pattern that matches the name of each covered accelerator, and `with_shares` of all
    /// that must not stay a limit beside a claim.
    fn stems(&self, with_shares: bool) -> String {
        let shares = self
            .catalog
            .unsupported()
            .filter(|row| with_shares && row.share)
            .flat_map(|row| &row.resources);
        let known = self.coverage.known.iter().flat_map(|case| case.when.limits.keys());
        let nics = self.coverage.nics.iter().filter(|_| with_shares);
        let names = self
            .tables
            .iter()
            .map(|table| &table.row.resource)
            .chain(known)
            .chain(shares)
            .chain(nics);
        let stem = |name: &String| match name
            .rsplit('/')
            .next()
            .unwrap_or(name)
            .trim_matches(['*', '.', '-'])
        {
            _ if name.contains("gpu") => "gpu".to_owned(),
            "" => name.replace('*', ""),
            last => last.replace('*', ".*"),
        };
        Vec::from_iter(BTreeSet::from_iter(names.map(stem))).join("|")
    }

    /// Sets `$name`, which stays empty for a resource that is not covered.
    fn names(&self) -> Vec<String> {
        let (families, single): (Vec<&Table>, Vec<&Table>) =
            self.tables.iter().partition(|table| table.row.resource.contains('*'));
        let pair = |table: &&Table| {
            format!(" {} {}", literal(&table.row.resource), literal(&table.name_parts().concat()))
        };
        let mut lines = vec![format!(
            "{{{{- $name := get (dict{}) $resource }}}}",
            String::from_iter(single.iter().map(pair))
        )];
        lines.extend(families.first().map(|_| r#"{{- $profile := "" }}"#.to_owned()));
        for table in families {
            let pattern = literal(&format!(
                "^{}$",
                regex::escape(&table.row.resource).replace("\\*", "([a-zA-Z0-9._-]+)")
            ));
            lines.push(format!(r#"{{{{- if and (regexMatch {pattern} $resource) (not (hasSuffix ".shared" $resource)) }}}}"#));
            lines.push(format!(
                r#"  {{{{- $profile = regexReplaceAll {pattern} $resource "${{1}}" }}}}"#
            ));
            for (old, new) in &table.row.respell {
                let [old, new] = [literal(&format!("{}$", regex::escape(old))), literal(new)];
                lines.push(format!(
                    "  {{{{- $profile = regexReplaceAllLiteral {old} $profile {new} }}}}"
                ));
            }
            let name = literals(table.name_parts().iter().map(String::as_str))
                .join(r#" (replace "+" "-plus-" $profile | lower) "#);
            let name = name.trim_end_matches(r#" """#);
            lines.push(format!(
                r#"  {{{{- $name = regexReplaceAll "[^a-z0-9]" (print {name}) "-" }}}}"#
            ));
            lines.push("{{- end }}".into());
        }
        lines
    }

    /// Sets `$hash`, where a spec is not the one that a name without it stands for.
    fn hash(&self) -> Option<String> {
        const HASH: &str = r#"print "-" (toJson $devices | sha256sum | trunc 6)"#;
        let each = Vec::from_iter(self.tables.iter().map(Table::hash_tests));
        let of_table = |(table, tests): (&Table, &Option<Vec<String>>)| {
            let tests = [table.matches("$resource")].into_iter().chain(tests.clone()?);
            Some(joined("and", tests))
        };
        let tests = match each.iter().all(|tests| *tests == each[0]) {
            true => each.first()?.clone()?,
            false => vec![joined("or", self.tables.iter().zip(&each).filter_map(of_table))],
        };
        Some(match tests.is_empty() {
            true => format!("{{{{- $hash := {HASH} }}}}"),
            false => {
                format!(r#"{{{{- $hash := {} | ternary ({HASH}) "" }}}}"#, joined("and", tests))
            }
        })
    }

    fn count_guards(&self) -> Vec<String> {
        let guard = |table: &Table| {
            let counts =
                String::from_iter(table.only_counts()?.iter().map(|count| format!(" {count}")));
            Some([
                format!("{{{{- else if and ({}) (not (eq $count{counts})) }}}}", table.matches("$resource")),
                r#"  {{- dict "kept" "the required topology has no group of this size" | toYaml }}"#.to_owned(),
            ])
        };
        self.tables.iter().filter_map(guard).flatten().collect()
    }

    /// One branch for each variant of each accelerator, and the end of the definition.
    fn devices(&self) -> Vec<String> {
        let mut branches = Vec::new();
        for (at, table) in self.tables.iter().enumerate() {
            let is_last = at + 1 == self.tables.len();
            for Variant { mut tests, lines } in table.variants() {
                tests.splice(..0, (!is_last).then(|| table.matches(".resource")));
                branches.push((tests, lines));
            }
        }
        let end = if branches.len() > 1 { "{{- end }}{{ end }}" } else { "{{- end }}" };
        let branch = |(at, (tests, lines)): (usize, (Vec<String>, Vec<String>))| {
            let opening = match (at, tests.is_empty()) {
                (0, true) => None,
                (0, false) => Some(format!("{{{{- if {} }}}}", joined("and", tests))),
                (_, false) => Some(format!("{{{{- else if {} }}}}", joined("and", tests))),
                (_, true) => Some("{{- else }}".to_owned()),
            };
            opening.into_iter().chain(lines)
        };
        branches.into_iter().enumerate().flat_map(branch).chain([end.to_owned()]).collect()
    }

    fn node_selector(&self) -> Vec<String> {
        let set = |(key, value): (&String, &String)| {
            let [key, value] = [literal(key), literal(value)];
            let conflict = format!(
                r#"{{{{- if ne (get (default dict $pod.nodeSelector) {key} | default {value} | toString) {value} }}}}"#
            );
            let keep =
                r#"{{- $_ := set $state "kept" "its node selector asks for another pool" }}"#
                    .to_owned();
            let guard =
                [vec![conflict], indented(vec![keep]), vec!["{{- end }}".to_owned()]].concat();
            let guard = guard
                .into_iter()
                .filter(|_| !self.coverage.allowed.contains("node-selector-conflict"));
            guard.chain([format!(r#"{{{{- $_ := set (default dict $pod.nodeSelector) {key} {value} | set $pod "nodeSelector" }}}}"#)]).collect::<Vec<_>>()
        };
        self.settings.node_selector.iter().flat_map(set).collect()
    }
}
