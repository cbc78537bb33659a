//! The options that a template was generated with, as far as its spec shows them.

use std::fmt;

use crate::catalog::Device;
use crate::dra::{ClaimSpec, DeviceToleration, Options, Request, Toleration, Topology};

/// An option that narrows a claim, or lets it take tainted devices.
#[derive(Clone, PartialEq)]
pub(super) enum ClaimOption {
    Class {
        resource: String,
        class: String,
    },
    Selector(String),
    /// As `--tolerate` takes it.
    Toleration(String),
    Topology(Topology),
}

impl ClaimOption {
    /// Of each request in `spec`.
    pub fn all_of(spec: &ClaimSpec, device: &Device) -> Vec<Self> {
        spec.requests.iter().flat_map(|request| Self::of_request(spec, request, device)).collect()
    }

    fn of_request(spec: &ClaimSpec, request: &Request, device: &Device) -> Vec<Self> {
        let (first, row) = (&request.alternatives[0], device.row);
        let mut options = Vec::new();
        if first.class.shown() != row.class {
            let class = first.class.shown().to_owned();
            options.push(Self::Class { resource: device.resource.clone(), class });
        }
        let is_in_every_tier = |text: &&str| {
            let mut tiers = request.alternatives.iter();
            tiers.all(|tier| tier.selectors.iter().any(|it| it.expression.shown() == *text))
        };
        let selectors = first.selectors.iter().map(|selector| selector.expression.shown());
        let chosen = selectors.filter(is_in_every_tier).filter(|text| !is_built_in(text, device));
        options.extend(chosen.map(|text| Self::Selector(text.to_owned())));
        let tolerated = Vec::from_iter(first.tolerations.iter().map(flag_value));
        // A key without an effect is written twice, the second time for evictions.
        let is_implied = |text: &str| {
            text.strip_suffix(":NoExecute").is_some_and(|key| tolerated.iter().any(|it| it == key))
        };
        options
            .extend(tolerated.iter().filter(|it| !is_implied(it)).cloned().map(Self::Toleration));
        let of_request = spec.constraints.iter().filter(|constraint| {
            constraint.requests.iter().any(|name| name.shown() == request.name.shown())
        });
        options.extend(of_request.map(|constraint| {
            Self::Topology(match Some(constraint.attribute.shown()) {
                attribute if attribute == row.pcie.as_deref() => Topology::Pcie,
                attribute if attribute == row.numa.as_deref() => Topology::Numa,
                _ => Topology::Nvlink,
            })
        }));
        options
    }

    /// Whether it picks devices by a value, and so may contradict another selector.
    pub fn is_test_of_value(&self) -> bool {
        let is_guard =
            |text: &str| text.starts_with("has(") && text.find(')') == Some(text.len() - 1);
        matches!(self, Self::Selector(text) if !is_guard(text))
    }

    /// Does nothing where `options` already say otherwise.
    pub fn add_to(&self, options: &mut Options) {
        match self {
            Self::Class { resource, class } => {
                options.classes.entry(resource.clone()).or_insert_with(|| class.clone());
            }
            Self::Selector(text) if !options.selectors.contains(text) => {
                options.selectors.push(text.clone());
            }
            Self::Toleration(text) => {
                let is_new = |it: &DeviceToleration| !options.tolerations.contains(it);
                options.tolerations.extend(text.parse().ok().filter(is_new));
            }
            Self::Topology(required) if options.topology == Topology::Prefer => {
                options.topology = *required;
            }
            _ => {}
        }
    }
}

/// The device's own selectors, and the guard with which any release's ladder keeps off partitioned nodes.
fn is_built_in(selector: &str, device: &Device) -> bool {
    let guards = [device.row, device.as_first_released().row]
        .map(|row| row.link.as_ref()?.only_whole.as_ref()?.split_once('/'));
    device.selectors.iter().any(|own| own == selector)
        || guards
            .iter()
            .flatten()
            .any(|(domain, name)| selector == format!("!has(device.attributes['{domain}'].{name})"))
}

fn flag_value(Toleration { key, effect, seconds, .. }: &Toleration) -> String {
    let parts =
        [key.known().cloned(), effect.known().cloned(), seconds.known().map(i64::to_string)];
    Vec::from_iter(parts.into_iter().flatten()).join(":")
}

/// As the user would give it.
impl fmt::Display for ClaimOption {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Class { resource, class } => {
                write!(f, "`device-classes = {{ {resource:?} = {class:?} }}`")
            }
            Self::Selector(text) => write!(f, "`--selector {text:?}`"),
            Self::Toleration(text) => write!(f, "`--tolerate {text}`"),
            Self::Topology(required) => write!(f, "`--topology {}`", required.name()),
        }
    }
}
