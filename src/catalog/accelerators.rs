//! Legacy resource names and the devices that they stand for, from `accelerators.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Accelerator {
    /// May hold one `*`, whose text replaces `{profile}` in `name` and `selectors`.
    pub resource: String,
    pub class: String,
    /// The class's name, if absent.
    driver: Option<String>,
    /// In the names of claims and templates. The part of `resource` after the slash, if absent.
    name: Option<String>,
    /// The name of the request.
    #[serde(default = "gpu")]
    pub request: String,
    #[serde(default)]
    pub vendor: String,
    #[serde(default)]
    pub selectors: Vec<String>,
    /// Endings of a profile that the driver spells differently.
    #[serde(default)]
    pub respell: BTreeMap<String, String>,
    pub link: Option<Link>,
    /// The attribute that devices under one PCIe root share.
    pub pcie: Option<String>,
    /// The most devices to look for under one PCIe root. Ruling out more takes the scheduler seconds.
    pub most_per_pcie_root: Option<u64>,
    /// The attribute that holds the NUMA node's number.
    pub numa: Option<String>,
    /// Completes "the cluster needs".
    needs: Option<String>,
    /// The row before a correction. A template's name without a hash stands for the claim of that row.
    #[serde(skip)]
    pub(super) first_released: Option<Box<Accelerator>>,
}

/// Groups of directly linked devices.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Link {
    pub name: String,
    /// With `{count}` for the size of the group.
    pub attribute: String,
    pub counts: Vec<u64>,
    /// Devices with this attribute can only be prepared as a whole group.
    pub only_whole: Option<String>,
}

/// Names that no claim can stand in for.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unsupported {
    pub resources: Vec<String>,
    /// Whether it asks for a part of a device.
    #[serde(default)]
    pub share: bool,
    /// Follows the resource's name in a message.
    pub reason: String,
}

#[derive(Debug)]
pub enum Resource<'c> {
    Device(Device<'c>),
    Unsupported(&'c Unsupported),
    /// In the domain of an accelerator vendor, but in no row.
    Unknown,
}

/// A row, filled in for one resource name.
#[derive(Clone, Debug)]
pub struct Device<'c> {
    pub row: &'c Accelerator,
    pub resource: String,
    /// A DNS label.
    pub name: String,
    pub selectors: Vec<String>,
}

fn gpu() -> String {
    "gpu".into()
}

impl Accelerator {
    pub fn driver(&self) -> &str {
        self.driver.as_deref().unwrap_or(&self.class)
    }

    pub fn needs(&self) -> String {
        self.needs.clone().unwrap_or_else(|| {
            format!("the DRA driver {} and the DeviceClass {}", self.driver(), self.class)
        })
    }

    /// The device of this row whose selectors are all among `selectors`.
    pub fn device_selected_by(&self, selectors: &[&str]) -> Option<Device<'_>> {
        let profile_in = |pattern: &String| {
            let (before, after) = pattern.split_once("{profile}")?;
            selectors.iter().find_map(|it| it.strip_prefix(before)?.strip_suffix(after))
        };
        let profile = self.selectors.iter().find_map(profile_in).unwrap_or_default();
        let legacy = (self.respell.iter())
            .find_map(|(old, new)| Some(format!("{}{old}", profile.strip_suffix(new)?)));
        let device =
            self.device(&self.resource.replace('*', legacy.as_deref().unwrap_or(profile)))?;
        device.selectors.iter().all(|own| selectors.contains(&own.as_str())).then_some(device)
    }

    pub fn device(&self, resource: &str) -> Option<Device<'_>> {
        let legacy = capture(&self.resource, resource)?;
        // The profile goes into CEL, so it may hold only what a resource name can.
        if !legacy.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            return None;
        }
        let respelled = self
            .respell
            .iter()
            .find_map(|(old, new)| Some(format!("{}{new}", legacy.strip_suffix(old)?)));
        let name = match &self.name {
            Some(name) => name.replace(
                "{profile}",
                &respelled.as_deref().unwrap_or(legacy).replace('+', "-plus-"),
            ),
            None => resource.rsplit('/').next().unwrap_or(resource).to_owned(),
        };
        let profile = respelled.as_deref().unwrap_or(legacy);
        let in_label =
            |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        Some(Device {
            row: self,
            resource: resource.to_owned(),
            name: name.chars().map(in_label).collect(),
            selectors: self
                .selectors
                .iter()
                .map(|selector| selector.replace("{profile}", profile))
                .collect(),
        })
    }
}

impl Device<'_> {
    /// With the row as it was before any correction.
    pub fn as_first_released(&self) -> Self {
        Self { row: self.row.first_released.as_deref().unwrap_or(self.row), ..self.clone() }
    }
}

impl Unsupported {
    pub fn matches(&self, name: &str) -> bool {
        self.resources.iter().any(|pattern| capture(pattern, name).is_some())
    }
}

/// What the pattern's `*` matches in `name`, which is nothing if it has none.
pub(super) fn capture<'n>(pattern: &str, name: &'n str) -> Option<&'n str> {
    // Every limit meets every pattern, and most differ before any `*`.
    let mut literal = pattern.bytes().take_while(|byte| *byte != b'*').enumerate();
    if literal.any(|(at, byte)| name.as_bytes().get(at) != Some(&byte)) {
        return None;
    }
    match pattern.split_once('*') {
        Some((before, after)) => {
            name.strip_prefix(before)?.strip_suffix(after).filter(|middle| !middle.is_empty())
        }
        None => (pattern == name).then_some(""),
    }
}
