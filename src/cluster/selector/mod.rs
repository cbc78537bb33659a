//! Evaluates CEL device selectors as the scheduler does.

mod functions;
mod lower;

use std::collections::HashMap;
use std::sync::LazyLock;

use cel::{Context, ExecutionError, IdedExpr, ResolveResult, Value};

use self::lower::{Program, Reads};
use super::device::{Attribute, Device, split};
use crate::dra::{self, KubeVersion};

/// The interpreter's frames are large: a deeper tree is evaluated on a stack of its own.
const SHALLOW: usize = 16;

static LIBRARY: LazyLock<Context> =
    LazyLock::new(|| functions::context().expect("each CEL function is declared once"));

/// Why a question about devices has no plain answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The scheduler reports an error, and gives up on the pod for every node.
    Aborts(String),
    /// What the scheduler does is not modelled.
    Unknown(String),
}

pub struct Selector {
    /// On one line.
    text: String,
    program: Result<Program, Fault>,
}

impl Selector {
    pub fn compile(text: &str) -> Self {
        let shown = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let parsed = dra::cel::validate(text, KubeVersion::NEWEST.0.into())
            .and_then(|()| dra::cel::parse(text))
            .map_err(|why| Fault::Aborts(format!("the selector `{shown}` is rejected: {why}")));
        let program = parsed.and_then(|tree| {
            lower::lower(tree).map_err(|lower::TooComplex| {
                Fault::Unknown(format!("the selector `{shown}` is too complex to evaluate"))
            })
        });
        Self { text: shown, program }
    }

    /// The error holds for every device.
    pub fn reads(&self) -> Result<&Reads, Fault> {
        self.program.as_ref().map(|program| &program.reads).map_err(Clone::clone)
    }

    pub fn matches(&self, device: &Device) -> Result<bool, Fault> {
        let Program { tree, reads, depth } = self.program.as_ref().map_err(Clone::clone)?;
        let is_list = |(name, value): (&String, _)| {
            matches!(value, &Attribute::List(())) && reads.includes(split(name).1)
        };
        if device.attributes.iter().any(is_list) {
            return Err(self.unknown("a list attribute"));
        }
        if *depth <= SHALLOW {
            return self.evaluate(tree, device);
        }
        dra::cel::with_stack_for(&self.text, || Ok(self.evaluate(tree, device)))
            .map_err(Fault::Unknown)?
    }

    fn evaluate(&self, tree: &IdedExpr, device: &Device) -> Result<bool, Fault> {
        let result = variable(device).and_then(|variable| {
            let mut scope = LIBRARY.new_inner_scope();
            scope.add_variable_from_value("device", variable);
            scope.resolve(tree)
        });
        match result {
            Ok(Value::Bool(matches)) => Ok(matches),
            Ok(_) => Err(self.aborts("the result is not true or false")),
            Err(error) => Err(self.fault(error)),
        }
    }

    fn fault(&self, error: ExecutionError) -> Fault {
        match error {
            ExecutionError::UndeclaredReference(name) => self.unknown(&format!("`{name}`")),
            // Kubernetes gives lists some functions that only strings have here.
            ExecutionError::NoSuchOverload(call)
                if call.is_member_function()
                    && call.argument_types().first().is_some_and(|kind| kind == "list") =>
            {
                self.unknown(&format!("`{}` on a list", call.function()))
            }
            ExecutionError::NoSuchKey(key) => self.aborts(&format!("no such key: {key}")),
            ExecutionError::FunctionError { message, .. } => self.aborts(&message),
            other => self.aborts(&other.to_string()),
        }
    }

    fn aborts(&self, cause: &str) -> Fault {
        Fault::Aborts(format!("the selector `{}` fails ({cause})", self.text))
    }

    fn unknown(&self, feature: &str) -> Fault {
        Fault::Unknown(format!(
            "the selector `{}` uses {feature}, which is not modelled",
            self.text
        ))
    }
}

fn variable(device: &Device) -> ResolveResult {
    let attributes = by_domain(device, &device.attributes, |attribute| match attribute {
        Attribute::String(text) => Ok(text.as_str().into()),
        Attribute::Int(number) => Ok((*number).into()),
        Attribute::Bool(flag) => Ok((*flag).into()),
        Attribute::Version(text) => functions::version(text),
        Attribute::List(()) => Ok(Value::Null),
    })?;
    let capacities = device.capacity.iter().map(|(name, capacity)| (name, capacity));
    let fields = HashMap::from([
        ("driver", device.id.driver.as_str().into()),
        ("attributes", attributes),
        ("capacity", by_domain(device, capacities, |it| Ok(functions::quantity(it.value)))?),
        ("allowMultipleAllocations", device.shareable.into()),
    ]);
    Ok(fields.into())
}

fn by_domain<'d, T: 'd>(
    device: &'d Device,
    entries: impl IntoIterator<Item = (&'d String, &'d T)>,
    convert: fn(&T) -> ResolveResult,
) -> ResolveResult {
    let mut domains = HashMap::<_, HashMap<_, _>>::new();
    for (written, value) in entries {
        let (domain, name) = written.split_once('/').unwrap_or((&device.id.driver, written));
        domains.entry(domain).or_default().insert(name, convert(value)?);
    }
    Ok(domains.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Evaluates with `G` for the driver's attributes and `MEMORY` for its memory.
    fn evaluate(text: &str) -> Result<bool, Fault> {
        let attributes = [
            ("d/name", Attribute::String("Big GPU".into())),
            ("d/numa", Attribute::Int(1)),
            ("d/cuda", Attribute::Version("8.9.0".into())),
            ("d/peers", Attribute::List(())),
        ];
        let device = Device {
            attributes: attributes.map(|(name, value)| (name.to_owned(), value)).into(),
            capacity: vec![(
                "d/memory".into(),
                serde_json::from_str(r#"{"value": "81559Mi"}"#).unwrap(),
            )],
            ..Device::default()
        };
        let text = text.replace("G.", "device.attributes['d'].");
        Selector::compile(&text.replace("MEMORY", "device.capacity['d'].memory")).matches(&device)
    }

    #[test]
    fn kubernetes_extensions_hold() {
        for text in [
            "G.name.replace(' ', '-').lowerAscii() == 'big-gpu' && G.name.matches('^B.g')",
            "!has(device.attributes['other'].x) && !('other' in device.attributes)",
            "G.?absent.orValue(7) == 7 && G.?numa.orValue(7) == 1",
            "cel.bind(all, device.attributes, size(all['other']) == 0)",
            "cel.bind(unused, G.absent, true)",
            "cel.bind(x, 5, [1, 2].all(x, x < 3) && x == 5)",
            "G.absent == 1 || true",
            "MEMORY.isLessThan(quantity('80Gi')) && MEMORY.isGreaterThan(quantity('80G'))",
            "MEMORY.add(quantity('1Mi')).sub(1048576) == quantity('81559Mi')",
            "quantity('1k').asInteger() == 1000 && !quantity('1m').isInteger()",
            "G.cuda.compareTo(semver('8.10.0')) < 0 && G.cuda.minor() == 9",
            "G.cuda == semver('v08.9', true) && !isSemver('8.9')",
        ] {
            assert_eq!(evaluate(text), Ok(true), "{text}");
        }
    }

    #[test]
    fn run_time_errors_abort_scheduling() {
        for text in [
            "G.absent == 1",
            "device.attributes['other'].x == 1",
            "G.cuda == '8.9.0'",
            "G.cuda == semver('8.9')",
            "G.name > 1",
            "G.numa",
            "G.numa ==",
        ] {
            assert!(matches!(evaluate(text), Err(Fault::Aborts(_))), "{text}");
        }
    }

    #[test]
    fn what_is_not_modelled_is_unknown() {
        let doubling = "cel.bind(x, x + x, ".repeat(20) + "x > 0" + &")".repeat(20);
        for text in [
            "url('https://example.com').getHost() == ''",
            "[1, 2].indexOf(2) == 1",
            "1 in G.peers",
            &format!("cel.bind(x, 1, {doubling})"),
        ] {
            assert!(matches!(evaluate(text), Err(Fault::Unknown(_))), "{text}");
        }
    }

    #[test]
    fn only_named_values_are_read_unless_the_name_is_computed() {
        let reads = |text| Selector::compile(text).reads().unwrap().clone();
        let named = reads("has(device.attributes['d'].uuid) && device.attributes['d']['a'] == 1");
        assert!(named.includes("a") && !named.includes("uuid"));
        assert!(reads("device.attributes['d']['uu' + 'id'] == 1").includes("uuid"));
    }
}
