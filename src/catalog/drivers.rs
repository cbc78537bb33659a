//! What each DRA driver publishes, from `drivers.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

static DRIVERS: LazyLock<Vec<Driver>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        driver: Vec<Driver>,
    }
    let file: File = toml::from_str(include_str!("drivers.toml")).expect("drivers.toml is valid");
    file.driver
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Driver {
    pub name: String,
    /// The values of the `type` attribute. The first is the ordinary device.
    #[serde(default)]
    pub types: Vec<String>,
    pub classes: Vec<Class>,
    pub published: Vec<Published>,
    #[serde(default)]
    pub hints: Vec<Hint>,
}

/// A DeviceClass that a driver installs.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    pub name: String,
    #[serde(rename = "type")]
    pub device_type: Option<String>,
}

/// An attribute or a capacity.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Published {
    /// As in a ResourceSlice: bare when it is in the driver's own domain.
    pub name: String,
    #[serde(rename = "type")]
    pub value_type: ValueType,
    /// The device types that have it. Empty means all.
    #[serde(default)]
    pub on: Vec<String>,
    /// Set when it is optional. Completes "it is published only ...".
    pub only: Option<String>,
    /// The release from which every device has it.
    pub since: Option<String>,
    pub gated: Option<Gated>,
    /// Whether a feature gate turns this int into a list of ints.
    #[serde(default)]
    pub or_list: bool,
}

/// A device type that has an attribute or a capacity only with a feature gate of the driver.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gated {
    pub on: String,
    pub gate: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    String,
    Int,
    /// What [`Published::or_list`] allows.
    #[serde(skip)]
    Ints,
    Bool,
    Version,
    /// Every capacity, and no attribute.
    Quantity,
}

/// Advice for names that people expect and the driver does not publish.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hint {
    pub words: Vec<String>,
    pub advice: String,
}

pub fn all() -> &'static [Driver] {
    &DRIVERS
}

pub fn named(name: &str) -> Option<&'static Driver> {
    all().iter().find(|driver| driver.name == name)
}

/// The driver that installs the DeviceClass `name`, and that class.
pub fn class(name: &str) -> Option<(&'static Driver, &'static Class)> {
    all()
        .iter()
        .find_map(|driver| Some((driver, driver.classes.iter().find(|class| class.name == name)?)))
}

impl Driver {
    /// The domain and the bare name of something that this driver publishes.
    pub fn qualify<'a>(&'a self, published: &'a Published) -> (&'a str, &'a str) {
        published.name.split_once('/').unwrap_or((&self.name, &published.name))
    }

    pub fn find(&self, domain: &str, name: &str) -> Option<&Published> {
        self.published.iter().find(|published| self.qualify(published) == (domain, name))
    }

    pub fn is_on_ordinary_devices(&self, published: &Published) -> bool {
        self.types.first().is_none_or(|ordinary| published.is_on(ordinary))
    }

    pub fn uses_domain(&self, domain: &str) -> bool {
        self.published.iter().any(|published| self.qualify(published).0 == domain)
    }
}

impl Published {
    pub fn is_on(&self, device_type: &str) -> bool {
        self.on.is_empty() || self.on.iter().any(|on| on == device_type)
    }
}
