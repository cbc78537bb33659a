//! Reads back the helper that an earlier run wrote: what it claims, and whether a person has edited it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::evaluate;
use super::table::{DeviceTable, device_of};
use crate::catalog::Catalog;
use crate::dra::{ClaimSpec, Field, MAX_DEVICES};
use crate::model::Data;
use crate::render::cdk8s::{HelperFile, Project};
use crate::syntax::typescript::{Module, Node};
use crate::text::{Span, short_hash};

/// For each format, a hash of the code and comments that options do not change. They may never change either.
const FRAMES: [(u8, &str); 2] = [(1, "2ce32b"), (2, "8dc67a")];
/// How the id of a template starts, in every format.
const ID_START: &str = "`${workload.node.id}-${CLAIM}-${count}";
/// Above the function `ending`, which only a helper with hashed ids has.
pub(super) const ENDING_COMMENT: &str =
    "/** A template's spec cannot change, so another spec has another id. */";

pub struct StoredHelper {
    pub api_version: String,
    /// By count.
    pub claims: BTreeMap<u64, StoredClaim>,
    pub adds_toleration: bool,
    /// A formatter's changes do not count.
    pub is_edited: bool,
}

pub struct StoredClaim {
    pub devices: Value,
    /// What follows the count in the id of its template.
    pub ending: String,
}

/// By the path without the extension. A helper that was edited beyond recognition is left out.
pub type StoredHelpers<'p> = BTreeMap<&'p str, StoredHelper>;

impl StoredHelper {
    pub fn all_in<'p>(project: &'p Project, catalog: &Catalog) -> StoredHelpers<'p> {
        let read = |(stem, file): (&'p String, _)| Some((&**stem, Self::read(file, catalog)?));
        project.helpers.iter().filter_map(read).collect()
    }

    fn read(HelperFile { stamp, file }: &HelperFile, catalog: &Catalog) -> Option<Self> {
        let module = Module::parse(file.clone());
        let parts = VariableParts::of(&module)?;
        let device = device_of(catalog, &stamp.resource)?;
        let (mut claims, mut table) = (BTreeMap::new(), DeviceTable::default());
        for count in 1..=MAX_DEVICES {
            let devices = evaluate::run(parts.devices, count)?;
            if !devices.is_null() {
                table.add(&device, count, &devices, false);
                claims.insert(count, StoredClaim { devices, ending: parts.ending(count)? });
            }
        }
        let api_version = parts.api_version.string()?;
        let [tolerations, node_selector] =
            [parts.tolerations, parts.node_selector].map(|node| evaluate::value(node, 0));
        let (tolerations, node_selector) = (tolerations?, node_selector?);
        let frame = parts.frame(&module, &stamp.resource, &stamp.line());
        let is_edited = stamp.digest
            != table.stamp_digest(&api_version, &tolerations, &node_selector)
            || parts.resource.string()? != stamp.resource
            || parts.claim.string()? != device.name
            || !FRAMES.contains(&(stamp.format, &frame));
        tracing::debug!("{}: a helper with the frame {frame}; edited: {is_edited}", module.path);
        Some(Self {
            api_version,
            claims,
            adds_toleration: !tolerations.items().is_empty(),
            is_edited,
        })
    }
}

impl StoredClaim {
    /// In any API version.
    pub fn asks_for(&self, devices: &Value) -> bool {
        spec_of(&self.devices).name_hash() == spec_of(devices).name_hash()
    }
}

pub fn spec_of(devices: &Value) -> ClaimSpec {
    ClaimSpec::read(&Field::certain(&serde_json::json!({"devices": devices})))
}

/// The code that differs between two helpers of one format.
struct VariableParts<'m> {
    resource: Node<'m>,
    claim: Node<'m>,
    tolerations: Node<'m>,
    node_selector: Node<'m>,
    /// The name of the exported function.
    function: Node<'m>,
    /// The body of the function of that name.
    devices: Node<'m>,
    id: Node<'m>,
    api_version: Node<'m>,
    /// The function that gives the end of an id. Without it, `id` spells that end out.
    endings: Option<Node<'m>>,
}

impl<'m> VariableParts<'m> {
    fn of(module: &'m Module) -> Option<Self> {
        let declared = |name, kind| module.words(name).find_map(|word| word.parent_of_kind(kind));
        let constant = |name| declared(name, "variable_declarator")?.field("value");
        let exported = module.root().children().find(|it| it.is("export_statement"))?;
        module.error.is_none().then_some(Self {
            resource: constant("RESOURCE")?,
            claim: constant("CLAIM")?,
            tolerations: constant("TOLERATIONS")?,
            node_selector: constant("NODE_SELECTOR")?,
            function: exported.first()?.field("name")?,
            devices: declared("devices", "function_declaration")?.field("body")?,
            id: constant("id")?,
            api_version: declared("apiVersion", "pair")?.field("value")?,
            endings: declared("ending", "function_declaration"),
        })
    }

    fn ending(&self, count: u64) -> Option<String> {
        match (self.id.text().strip_prefix(ID_START)?.strip_suffix('`')?, self.endings) {
            ("${ending(count)}", Some(function)) => {
                evaluate::run(function.field("body")?, count)?.as_str().map(str::to_owned)
            }
            (spelt, _) => Some(spelt.to_owned()).filter(|spelt| !spelt.contains('$')),
        }
    }

    /// Leaves out what a formatter changes, and a licence header above the stamp.
    fn frame(&self, module: &Module, resource: &str, stamp: &str) -> String {
        let Self { claim, tolerations, node_selector, function, devices, id, api_version, .. } =
            *self;
        let variable =
            [self.resource, claim, tolerations, node_selector, function, devices, id, api_version];
        let variable = Vec::from_iter(variable.into_iter().chain(self.endings).map(Node::span));
        let is_fixed = |span: Span| variable.iter().all(|part| !part.contains(span));
        let mut words = Vec::new();
        let mut pending = vec![module.root()];
        while let Some(node) = pending.pop() {
            match node.kind() {
                _ if !is_fixed(node.span()) => {}
                ";" | "," | "(" | ")" => {}
                "string" => words.extend(node.string()),
                _ if node.tokens().next().is_none() => words.push(node.text().to_owned()),
                _ => pending.extend(node.tokens().rev()),
            }
        }
        let comments = module.comments.iter().map(|comment| comment.of(module.text()));
        let own = comments.skip_while(|comment| comment.trim_end() != stamp).skip(1);
        for comment in own.filter(|comment| *comment != ENDING_COMMENT) {
            words
                .extend(comment.split_whitespace().filter(|it| *it != resource).map(str::to_owned));
        }
        short_hash(&words.join(" "))
    }
}
