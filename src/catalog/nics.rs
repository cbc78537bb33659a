//! Fabric NICs: their legacy resource names, their classes and the machines that have them, from `nics.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::hazards::matches;

const PCIE_ROOT: &str = "resource.kubernetes.io/pcieRoot";
const NUMA_NODE: &str = "resource.kubernetes.io/numaNode";
const INSTANCE_TYPE: [&str; 2] =
    ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"];

static BUILT_IN: LazyLock<NicTables> =
    LazyLock::new(|| toml::from_str(include_str!("nics.toml")).expect("nics.toml is valid"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct NicTables {
    without_class: Vec<String>,
    nics: Vec<Nic>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Nic {
    pub resource: String,
    /// Without one, the NIC stays a limit and is only warned about.
    pub class: Option<String>,
    #[serde(default)]
    pub align_by: AlignBy,
    /// Completes "the cluster needs".
    pub needs: Option<String>,
    #[serde(default)]
    pub machines: Vec<Machine>,
}

/// What a GPU and a NIC that are close together have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AlignBy {
    #[default]
    Pcie,
    Numa,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Machine {
    /// The node label that tells it. The instance type, if absent.
    label: Option<String>,
    /// Of that label. Empty if every node with this NIC is such a machine.
    #[serde(default)]
    pub values: Vec<String>,
    #[serde(default = "nvidia_gpus")]
    pub gpu_class: String,
    pub gpus: u64,
    pub nics: u64,
    /// Over how many PCIe roots, or NUMA nodes, both are spread evenly. `None` if that is not known.
    roots: Option<u64>,
    /// Whether no machine with this NIC has more of either.
    #[serde(default)]
    pub largest: bool,
}

/// What one PCIe root, or one NUMA node, holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RootLayout {
    pub gpus: u64,
    pub nics: u64,
}

fn nvidia_gpus() -> String {
    "gpu.nvidia.com".into()
}

/// The rows of the configuration, and then the built-in ones.
pub fn rows(configured: &[Nic]) -> impl Iterator<Item = &Nic> {
    configured.iter().chain(&BUILT_IN.nics)
}

/// Whether a key of `limits` is a fabric NIC that has no row.
pub fn looks_like_nic(resource: &str) -> bool {
    BUILT_IN.without_class.iter().any(|pattern| matches(pattern, resource))
}

impl Nic {
    /// A DNS label, for the names of requests, claims and templates.
    pub fn name(&self) -> String {
        let name = self.resource.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        Vec::from_iter(words).join("-")
    }

    /// Why a row of `gpu2dra.toml` cannot be used.
    pub fn validate(&self) -> Result<(), String> {
        let resource = &self.resource;
        let is_name = |(domain, name): (&str, &str)| {
            is_domain(domain) && name.len() <= 63 && is_word(name, "-_.")
        };
        if !resource.split_once('/').is_some_and(is_name) {
            return Err(format!("{resource:?} is not a resource name, such as rdma/ib"));
        }
        if let Some(class) = self.class.as_ref().filter(|class| !is_domain(class)) {
            return Err(format!("{class:?} is not the name of a DeviceClass"));
        }
        let check = |machine: &Machine| match machine.fault() {
            Some(fault) => Err(format!("in a machine of `{resource}`, {fault}")),
            None => Ok(()),
        };
        self.machines.iter().try_for_each(check)
    }
}

impl AlignBy {
    pub fn attribute(self) -> &'static str {
        match self {
            Self::Pcie => PCIE_ROOT,
            Self::Numa => NUMA_NODE,
        }
    }

    /// As a tier of a ladder is named.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pcie => "pcie",
            Self::Numa => "numa",
        }
    }
}

impl Machine {
    pub fn has_label(&self, key: &str) -> bool {
        self.label.as_ref().map_or_else(|| INSTANCE_TYPE.contains(&key), |own| own == key)
    }

    pub fn layout(&self) -> Option<RootLayout> {
        self.roots.map(|roots| RootLayout { gpus: self.gpus / roots, nics: self.nics / roots })
    }

    fn fault(&self) -> Option<&'static str> {
        let divides = |roots| self.gpus.is_multiple_of(roots) && self.nics.is_multiple_of(roots);
        if self.gpus == 0 || self.nics == 0 {
            Some("`gpus` and `nics` must be at least 1")
        } else if !self.roots.is_none_or(divides) {
            Some("`roots` must divide both `gpus` and `nics`; leave it out for an uneven layout")
        } else if self.label.is_some() && self.values.is_empty() {
            Some("`label` needs `values`")
        } else {
            None
        }
    }
}

fn is_domain(name: &str) -> bool {
    let is_lower_case = !name.contains(|c: char| c.is_ascii_uppercase());
    name.len() <= 253 && is_lower_case && name.split('.').all(|part| is_word(part, "-"))
}

fn is_word(text: &str, inner: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || inner.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_rows_are_valid() {
        assert_eq!(rows(&[]).try_for_each(Nic::validate), Ok(()));
    }

    #[test]
    fn a_wrong_row_is_explained() {
        for (row, why) in [
            ("resource = 'rdma/*'", "not a resource name"),
            ("resource = 'rdma/ib'\nclass = 'Big'", "not the name of a DeviceClass"),
            ("resource = 'rdma/ib'\nmachines = [{gpus = 0, nics = 1}]", "at least 1"),
            ("resource = 'rdma/ib'\nmachines = [{gpus = 8, nics = 4, roots = 0}]", "must divide"),
            ("resource = 'rdma/ib'\nmachines = [{gpus = 8, nics = 4, roots = 8}]", "must divide"),
            ("resource = 'rdma/ib'\nmachines = [{gpus = 8, nics = 4, label = 'a'}]", "`values`"),
        ] {
            let fault = toml::from_str::<Nic>(row).unwrap().validate().unwrap_err();
            assert!(fault.contains(why), "{row}: {fault}");
        }
    }
}
