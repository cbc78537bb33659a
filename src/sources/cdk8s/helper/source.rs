//! The text of a helper.

use serde_json::{Value, json};

use super::stored::{ENDING_COMMENT, StoredHelper};
use super::table::DeviceTable;
use crate::catalog::Device;
use crate::config::Settings;
use crate::dra;
use crate::render::cdk8s::Stamp;
use crate::syntax::typescript::{Code, Style};

const SOURCE: &str = include_str!("claim.ts");
/// Format 1 lent an init container other claims than a manifest gets.
const FORMAT: u8 = 2;
/// The annotations that `claim.ts` copies from a workload to its templates.
pub const PHASES: [&str; 2] = ["argocd.argoproj.io/hook", "argocd.argoproj.io/sync-wave"];

#[derive(Clone, PartialEq)]
pub struct Helper {
    pub stamp: Stamp,
    /// Whether a helper of an earlier format would not do for this workload.
    pub(super) needs_current_format: bool,
    /// The digest of the helper that the first release wrote for the same workload and options.
    pub(super) former_digest: Option<String>,
    /// The device's name.
    pub(super) name: String,
    api_version: &'static str,
    table: DeviceTable,
    tolerations: Value,
    node_selector: Value,
}

impl Helper {
    pub fn new(
        device: &Device,
        table: DeviceTable,
        settings: &Settings,
        has_init_containers: bool,
    ) -> Self {
        let api_version = settings.claims.version.api_version();
        let tolerations: Value = (!settings.no_toleration)
            .then(|| dra::node_toleration(&device.resource))
            .into_iter()
            .collect();
        let node_selector = json!(settings.node_selector);
        let digest = table.stamp_digest(api_version, &tolerations, &node_selector);
        let stamp = Stamp { format: FORMAT, resource: device.resource.clone(), digest };
        Self {
            stamp,
            needs_current_format: has_init_containers,
            former_digest: None,
            name: device.name.clone(),
            api_version,
            table,
            tolerations,
            node_selector,
        }
    }

    pub(super) fn formerly(self, table: Option<DeviceTable>) -> Self {
        let digest = |table: DeviceTable| {
            table.stamp_digest(self.api_version, &self.tolerations, &self.node_selector)
        };
        Self { former_digest: table.map(digest), ..self }
    }

    /// Each count, with the value of `spec.devices` for it.
    pub fn claims(&self) -> impl Iterator<Item = (u64, &Value)> {
        self.table.claims.iter().map(|(count, devices)| (*count, devices))
    }

    /// A spec that has not changed keeps the name of its template. Returns the counts that lose theirs.
    pub fn keep_names_of(&mut self, stored: &StoredHelper) -> Vec<u64> {
        let mut renamed = Vec::new();
        for (count, old) in &stored.claims {
            match self.table.claims.get(count).is_some_and(|devices| old.asks_for(devices)) {
                true => _ = self.table.kept_endings.insert(*count, old.ending.clone()),
                false => renamed.push(*count),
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
        let (ending, endings) = match self.table.endings(&own) {
            statements if statements.is_empty() => ("", statements),
            statements => (
                "${ending(count)}",
                format!(
                    "{ENDING_COMMENT}\nfunction ending(count: number): string {{\n{statements}  return '';\n}}\n\n"
                ),
            ),
        };
        let fillings = [
            ("// STAMP", self.stamp.line()),
            ("'__RESOURCE__'", own.quoted(&self.stamp.resource)),
            ("__RESOURCE__", self.stamp.resource.replace(|c: char| c == '*' || c.is_control(), "")),
            ("__CLAIM__", self.name.clone()),
            ("__FUNCTION__", self.function()),
            ("__API_VERSION__", self.api_version.to_owned()),
            ("__ENDINGS__;\n", endings),
            ("__ENDING__", ending.to_owned()),
            ("__TOLERATIONS__", literal(&self.tolerations)),
            ("__NODE_SELECTOR__", literal(&self.node_selector)),
            ("  __DEVICES__;\n", self.table.statements(&own)),
        ];
        // In one pass, so that a user's text that looks like a blank is not replaced in turn.
        let blanks = aho_corasick::AhoCorasick::builder()
            .match_kind(aho_corasick::MatchKind::LeftmostLongest)
            .build(fillings.iter().map(|(blank, _)| blank));
        style.adopt(
            &blanks
                .expect("a few short patterns")
                .replace_all(SOURCE, &fillings.map(|(_, filling)| filling)),
        )
    }
}

/// `gpu-2-claim` becomes `gpu2Claim`.
pub fn camel_case(words: &str) -> String {
    let mut words =
        words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
}
