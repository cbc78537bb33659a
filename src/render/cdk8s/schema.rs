//! What a class does to its props at synthesis: the `toJson_*` functions of generated code copy the
//! fields that they list, and drop the rest.

use super::interpreter::{TreeKind, ValueTree};
use crate::dra::KubeVersion;
use crate::model::{DataPath, Step};
use crate::syntax::typescript::{Module, Node};
use crate::text::SourceFile;

/// The first minor version of Kubernetes whose pod spec has today's claim fields.
const FIRST_WITH_CLAIMS: u8 = 31;

pub enum Schema<'p> {
    /// `ApiObject`, which emits its props as they are.
    Untyped,
    /// The classes of `cdk8s-plus-NN`.
    Plus(u8),
    /// Those that `cdk8s import` is going to write.
    Promised(u8),
    Generated {
        file: &'p SourceFile,
        class: String,
    },
}

/// One line of a `toJson_*` function.
struct Field {
    name: String,
    prop: String,
    /// The function for its value, its items or the values of its map.
    converter: Option<String>,
    is_map: bool,
    unboxes: bool,
}

enum Fate {
    Dropped,
    Copied,
    Unboxed,
}

impl Schema<'_> {
    /// Whether a value at `path` is still there after synthesis.
    pub fn keeps(&self, path: &DataPath) -> bool {
        match self {
            Self::Untyped => true,
            Self::Plus(minor) | Self::Promised(minor) => *minor >= FIRST_WITH_CLAIMS,
            Self::Generated { file, class } => {
                !matches!(fate(&file.text, class, path), Fate::Dropped)
            }
        }
    }

    /// Whether the amount at `path` is written as a `Quantity`.
    pub fn unboxes(&self, path: &DataPath) -> bool {
        match self {
            Self::Untyped => false,
            Self::Plus(_) | Self::Promised(_) => true,
            Self::Generated { file, class } => {
                matches!(fate(&file.text, class, path), Fate::Unboxed)
            }
        }
    }

    /// Gives the props their names in the object, which a custom resource may spell otherwise.
    pub fn rename(&self, tree: &mut ValueTree) {
        if let Self::Generated { file, class } = self
            && !class.starts_with("Kube")
        {
            rename(&file.text, &root(class), tree);
        }
    }

    /// Names the classes that would drop claims, and the step that updates them.
    pub fn update(&self, target: KubeVersion) -> (String, String) {
        let import =
            format!("run `cdk8s import k8s@{target}.0`, and put that version in cdk8s.yaml");
        match self {
            Self::Plus(minor) => (
                format!("cdk8s-plus-{minor}"),
                format!("run `npm install cdk8s-plus-{}`, and import from that", target.0.min(34)),
            ),
            Self::Generated { file, class }
                if class.starts_with("Kube")
                    && file
                        .path
                        .file_stem()
                        .is_some_and(|stem| stem.to_string_lossy().ends_with("k8s")) =>
            {
                (format!("the imported class {class}"), import)
            }
            Self::Generated { class, .. } => (
                format!("the imported class {class}"),
                "point cdk8s.yaml to a release of the CRD that has claims, and run `cdk8s import`"
                    .into(),
            ),
            Self::Promised(minor) => {
                (format!("the classes of Kubernetes 1.{minor}, which cdk8s.yaml imports,"), import)
            }
            Self::Untyped => ("ApiObject".into(), import),
        }
    }
}

fn root(class: &str) -> String {
    format!("toJson_{class}Props")
}

fn fate(text: &str, class: &str, path: &DataPath) -> Fate {
    let mut keys =
        path.0.iter().filter_map(|step| if let Step::Key(key) = step { Some(key) } else { None });
    let mut converter = root(class);
    while let Some(key) = keys.next() {
        // Classes from before there were converters copy everything, but their types have no claims.
        let Some(fields) = fields(text, &converter) else {
            return if text.contains("interface PodSpec")
                && !text.contains("resourceClaimTemplateName")
            {
                Fate::Dropped
            } else {
                Fate::Copied
            };
        };
        match fields.into_iter().find(|field| field.name == *key) {
            None => return Fate::Dropped,
            Some(Field { converter: None, unboxes, .. }) => {
                return if unboxes { Fate::Unboxed } else { Fate::Copied };
            }
            Some(Field { converter: Some(next), is_map, .. }) => {
                converter = next;
                is_map.then(|| keys.next());
            }
        }
    }
    Fate::Copied
}

fn rename(text: &str, converter: &str, tree: &mut ValueTree) {
    match &mut tree.kind {
        TreeKind::List(items) => items.iter_mut().for_each(|item| rename(text, converter, item)),
        TreeKind::Map { entries, .. } => {
            for field in fields(text, converter).unwrap_or_default() {
                let Some((key, child)) = entries.iter_mut().find(|(key, _)| *key == field.prop)
                else {
                    continue;
                };
                *key = field.name;
                match (field.converter, &mut child.kind) {
                    (Some(next), TreeKind::Map { entries, .. }) if field.is_map => {
                        entries.iter_mut().for_each(|(_, value)| rename(text, &next, value))
                    }
                    (Some(next), _) => rename(text, &next, child),
                    (None, _) => {}
                }
            }
        }
        TreeKind::Scalar(_) => {}
    }
}

fn fields(text: &str, converter: &str) -> Option<Vec<Field>> {
    let function = &text
        [memchr::memmem::find(text.as_bytes(), format!("function {converter}(").as_bytes())?..];
    let module =
        Module::of_text("converter.ts", format!("{}\n}}", &function[..function.find("\n}")?]));
    let result = module.nodes().find(|node| node.is("object") && node.plays("value"))?;
    Some(result.children().filter_map(field).collect())
}

fn field(pair: Node) -> Option<Field> {
    let value = pair.field("value")?;
    let prop = value
        .descendants()
        .find(|node| node.field("object").is_some_and(|object| object.text() == "obj"))?;
    let words =
        || value.descendants().filter(|node| node.kind().ends_with("identifier")).map(Node::text);
    Some(Field {
        name: pair.field("key")?.name()?,
        prop: prop.field("property")?.text().to_owned(),
        converter: words().find(|word| word.starts_with("toJson_")).map(str::to_owned),
        is_map: value.text().contains("Object.entries("),
        unboxes: value.text().contains("?.value"),
    })
}
