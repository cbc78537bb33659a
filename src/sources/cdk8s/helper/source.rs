//! The text of a helper.

use serde_json::{Value, json};

use super::table::DeviceTable;
use crate::catalog::Device;
use crate::config::Settings;
use crate::dra;
use crate::render::cdk8s::Stamp;
use crate::syntax::typescript::{Code, Style};
use crate::text::short_hash;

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
        let digest =
            short_hash(&format!("{api_version} {} {tolerations} {node_selector}", table.digest()));
        let stamp = Stamp { format: FORMAT, resource: device.resource.clone(), digest };
        Self {
            stamp,
            needs_current_format: has_init_containers,
            name: device.name.clone(),
            api_version,
            table,
            tolerations,
            node_selector,
        }
    }

    /// `claimGpu`, `claimAmdGpu`.
    pub fn function(&self) -> String {
        camel_case(&format!("claim-{}", self.name))
    }

    pub(super) fn text(&self, style: &Style) -> String {
        let own = Style::usual(120);
        let literal = |value: &Value| Code::literal(value).laid_out(&own, "");
        let fillings = [
            ("// STAMP", self.stamp.line()),
            ("'__RESOURCE__'", own.quoted(&self.stamp.resource)),
            ("__RESOURCE__", self.stamp.resource.replace(|c: char| c == '*' || c.is_control(), "")),
            ("__CLAIM__", self.name.clone()),
            ("__FUNCTION__", self.function()),
            ("__API_VERSION__", self.api_version.to_owned()),
            ("__HASH__", self.table.suffix()),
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
