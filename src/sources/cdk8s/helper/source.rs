//! A helper, and its text.

use serde_json::{Value, json};

use super::listing::Listing;
use super::stored::{ENDING_COMMENT, StoredHelper, stamp_digest};
use super::table::DeviceTable;
use crate::catalog::Device;
use crate::catalog::sharing::SHARING;
use crate::config::Settings;
use crate::dra;
use crate::render::cdk8s::Stamp;
use crate::syntax::typescript::{Code, Style};

/// Each source with its format.
const BY_COUNT: (u8, &str) = (3, concat!(include_str!("claim.ts"), include_str!("pod.ts")));
const LISTED: (u8, &str) = (4, concat!(include_str!("lookup.ts"), include_str!("pod.ts")));
/// The annotations that a helper copies from a workload to its templates.
pub const PHASES: [&str; 2] = ["argocd.argoproj.io/hook", "argocd.argoproj.io/sync-wave"];

#[derive(Clone, PartialEq)]
pub(super) enum HelperTable {
    ByCount(DeviceTable),
    Listed(Listing),
}

#[derive(Clone, PartialEq)]
pub struct Helper {
    pub stamp: Stamp,
    /// A helper of format 1 gives init containers other claims than a manifest gets, so it cannot serve them.
    pub(super) has_init_containers: bool,
    /// The digest of the helper that the first release wrote for the same workload and options.
    pub(super) former_digest: Option<String>,
    /// The selectors that replace its workload's node labels. Workloads with other ones need another file.
    pub(super) replaced_labels: Vec<String>,
    /// The device's name.
    pub(super) name: String,
    api_version: &'static str,
    table: HelperTable,
    tolerations: Value,
    node_selector: Value,
}

impl HelperTable {
    pub fn digest(&self) -> String {
        match self {
            Self::ByCount(table) => table.digest(),
            Self::Listed(listing) => listing.digest(),
        }
    }
}

impl Helper {
    pub(super) fn new(
        device: &Device,
        companions: Vec<String>,
        table: HelperTable,
        settings: &Settings,
    ) -> Self {
        let (format, _) = if matches!(table, HelperTable::Listed(_)) { LISTED } else { BY_COUNT };
        let resource = device.resource.clone();
        let stamp = Stamp { format, resource, companions, digest: String::new() };
        let tolerated = stamp.resources().filter(|it| !SHARING.hami.is_meter(it));
        let tolerations = tolerated.filter(|_| !settings.no_toleration).map(dra::node_toleration);
        let mut helper = Self {
            tolerations: tolerations.collect(),
            stamp,
            has_init_containers: false,
            former_digest: None,
            replaced_labels: Vec::new(),
            name: device.name.clone(),
            api_version: settings.claims.version.api_version(),
            table,
            node_selector: json!(settings.node_selector),
        };
        helper.stamp.digest = helper.digest_with(&helper.table.digest());
        helper
    }

    /// The digest in its stamp, if it had the table with this one.
    pub(super) fn digest_with(&self, table: &str) -> String {
        stamp_digest(self.api_version, table, &self.tolerations, &self.node_selector)
    }

    pub fn listing(&self) -> Option<&Listing> {
        if let HelperTable::Listed(listing) = &self.table { Some(listing) } else { None }
    }

    pub fn tolerations(&self) -> &Value {
        &self.tolerations
    }

    /// The value of `spec.devices` in each claim.
    pub fn claims(&self) -> Vec<&Value> {
        match &self.table {
            HelperTable::ByCount(table) => table.claims.values().collect(),
            HelperTable::Listed(listing) => listing.claims().map(|claim| &claim.devices).collect(),
        }
    }

    /// Whether the file with `stamp` differs only in that it lists more pods.
    pub fn is_part_of(&self, stamp: &Stamp, listed: Option<&Listing>) -> bool {
        self.listing().zip(listed).is_some_and(|(own, listed)| {
            listed.covers(own)
                && stamp.resources().eq(self.stamp.resources())
                && stamp.digest == self.digest_with(&listed.digest())
        })
    }

    /// Makes it serve the workloads of `other` too, if one file can.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let is_alike = self.stamp.resources().eq(other.stamp.resources())
            && self.replaced_labels == other.replaced_labels
            && self.digest_with("") == other.digest_with("");
        let (HelperTable::Listed(own), Some(more)) = (&mut self.table, other.listing()) else {
            return self.stamp == other.stamp;
        };
        let has_room = is_alike && own.absorb(more);
        self.stamp.digest = self.digest_with(&self.table.digest());
        has_room
    }

    /// A spec that has not changed keeps the name of its template. Returns the counts that lose theirs.
    pub fn keep_names_of(&mut self, stored: &StoredHelper) -> Vec<u64> {
        let mut renamed = Vec::new();
        for (count, old) in &stored.claims {
            match &mut self.table {
                HelperTable::ByCount(table)
                    if table.claims.get(count).is_some_and(|devices| old.asks_for(devices)) =>
                {
                    table.kept_endings.insert(*count, old.ending.clone());
                }
                _ => renamed.push(*count),
            }
        }
        renamed
    }

    /// `claimGpu`, `claimAmdGpu`.
    pub fn function(&self) -> String {
        camel_case(&format!("claim-{}", self.name))
    }

    pub fn text(&self, style: &Style) -> String {
        let own = Style::usual(120);
        let literal = |value: &Value| Code::literal(value).laid_out(&own, "");
        let mut fillings = vec![
            ("// STAMP", self.stamp.line()),
            ("'__RESOURCE__'", own.quoted(&self.stamp.resource)),
            ("__RESOURCE__", self.stamp.resource.replace(|c: char| c == '*' || c.is_control(), "")),
            ("__FUNCTION__", self.function()),
            ("__API_VERSION__", self.api_version.to_owned()),
            ("__TOLERATIONS__", literal(&self.tolerations)),
            ("__NODE_SELECTOR__", literal(&self.node_selector)),
        ];
        let (_, source) = match &self.table {
            HelperTable::ByCount(table) => {
                fillings.push(("__CLAIM__", self.name.clone()));
                fillings.extend(by_count(table, &own));
                BY_COUNT
            }
            HelperTable::Listed(listing) => {
                fillings.push(("__COMPANIONS__", literal(&json!(self.stamp.companions))));
                fillings.push(("__CLAIMS__", literal(&json!(listing))));
                LISTED
            }
        };
        // In one pass, so that a user's text that looks like a blank is not replaced in turn.
        let (blanks, fillings): (Vec<_>, Vec<_>) = fillings.into_iter().unzip();
        let blanks = aho_corasick::AhoCorasick::builder()
            .match_kind(aho_corasick::MatchKind::LeftmostLongest)
            .build(blanks);
        style.adopt(&blanks.expect("a few short patterns").replace_all(source, &fillings))
    }
}

/// The blanks of `claim.ts` that its table fills.
fn by_count(table: &DeviceTable, style: &Style) -> [(&'static str, String); 3] {
    let (ending, endings) = match table.endings(style) {
        statements if statements.is_empty() => ("", statements),
        statements => (
            "${ending(count)}",
            format!(
                "{ENDING_COMMENT}\nfunction ending(count: number): string {{\n{statements}  return '';\n}}\n\n"
            ),
        ),
    };
    [
        ("__ENDINGS__;\n", endings),
        ("__ENDING__", ending.to_owned()),
        ("  __DEVICES__;\n", table.statements(style)),
    ]
}

/// `gpu-2-claim` becomes `gpu2Claim`.
pub fn camel_case(words: &str) -> String {
    let mut words =
        words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
}
