//! Judges the names that a selector or constraint uses against what drivers publish.

use super::reads::{Fact, Name};
use crate::catalog::drivers::{self, Driver, Published, ValueType};

/// Whether the devices under test have a name.
pub enum Presence {
    /// The driver is not in the catalog.
    NotJudged,
    Always(&'static Published),
    /// Only releases of the driver before this one lack it.
    Since(&'static Published, &'static str),
    /// Some devices lack it. The text says which have it.
    Sometimes(&'static Published, String),
    /// No device has it. `is_real` says whether other kinds of device have such a name.
    Never {
        reason: String,
        advice: String,
        is_real: bool,
    },
}

impl Presence {
    pub fn published(&self) -> Option<&'static Published> {
        match self {
            Self::Always(found) | Self::Since(found, _) | Self::Sometimes(found, _) => Some(found),
            Self::NotJudged | Self::Never { .. } => None,
        }
    }
}

/// The driver that `facts` pin the device to. Later facts are nearer to the read, and win.
pub fn driver_of(facts: &[Fact]) -> Option<&str> {
    facts.iter().rev().find_map(|fact| match fact {
        Fact::Driver(driver) if !facts.contains(&Fact::NotDriver(driver.clone())) => {
            Some(driver.as_str())
        }
        _ => None,
    })
}

pub fn type_of<'a>(facts: &'a [Fact], driver: &str) -> Option<&'a str> {
    facts.iter().rev().find_map(|fact| match fact {
        Fact::Equals(name, value) if *name == Name::attribute(driver, "type") => {
            Some(value.as_str())
        }
        _ => None,
    })
}

pub fn presence(name: &Name, facts: &[Fact]) -> Presence {
    let pinned = driver_of(facts);
    let candidates: Vec<&'static Driver> = match pinned {
        Some(driver) => drivers::named(driver).into_iter().collect(),
        None => drivers::all().iter().filter(|driver| driver.uses_domain(&name.domain)).collect(),
    };
    let Some(first) = candidates.first() else {
        return Presence::NotJudged;
    };
    match candidates.iter().find_map(|driver| Some((driver, published_by(driver, name)?))) {
        Some((driver, published)) => {
            on_device(driver, published, type_of(facts, &driver.name), pinned.is_some())
        }
        None => {
            let noun = if name.is_capacity { "capacity" } else { "attribute" };
            let subject = match candidates.len() {
                1 => format!("the driver {} publishes no", first.name),
                _ => "no known driver publishes the".into(),
            };
            Presence::Never {
                reason: format!(
                    "{subject} {noun} `{}/{}`",
                    name.domain.escape_debug(),
                    name.name.escape_debug()
                ),
                advice: advice(first, name),
                is_real: drivers::all().iter().any(|driver| published_by(driver, name).is_some()),
            }
        }
    }
}

fn published_by<'a>(driver: &'a Driver, name: &Name) -> Option<&'a Published> {
    let found = driver.find(&name.domain, &name.name)?;
    ((found.value_type == ValueType::Quantity) == name.is_capacity).then_some(found)
}

fn on_device(
    driver: &Driver,
    published: &'static Published,
    device_type: Option<&str>,
    is_pinned: bool,
) -> Presence {
    let on_types = || format!("on devices of type {}", published.on.join(" and "));
    if let Some(gated) = published.gated.as_ref().filter(|gated| device_type == Some(&gated.on)) {
        return Presence::Sometimes(published, format!("with the driver's {} gate", gated.gate));
    }
    if let Some(device_type) = device_type.filter(|device_type| !published.is_on(device_type)) {
        let class =
            driver.classes.iter().find(|class| class.device_type.as_ref() == published.on.first());
        return Presence::Never {
            reason: format!("{} publishes `{}` only {}", driver.name, published.name, on_types()),
            advice: match class {
                Some(class) => format!(
                    "these devices have type {device_type}; the class {} has the others",
                    class.name
                ),
                None => format!("these devices have type {device_type}"),
            },
            is_real: true,
        };
    }
    let is_unusual = !driver.is_on_ordinary_devices(published);
    match (&published.only, &published.since) {
        (Some(only), _) => Presence::Sometimes(published, only.clone()),
        _ if is_pinned && device_type.is_none() && is_unusual => {
            Presence::Sometimes(published, on_types())
        }
        (None, Some(release)) => Presence::Since(published, release),
        (None, None) => Presence::Always(published),
    }
}

fn advice(driver: &Driver, wanted: &Name) -> String {
    let plain = simplify(&wanted.name);
    if let Some(hint) =
        driver.hints.iter().find(|hint| hint.words.iter().any(|word| plain.contains(word)))
    {
        return hint.advice.clone();
    }
    let Some(published) = nearest(driver, &plain) else {
        let names: Vec<&str> = driver
            .published
            .iter()
            .filter(|each| each.only.is_none() && each.since.is_none())
            .map(|each| &*each.name)
            .collect();
        return format!("{} publishes, among others: {}", driver.name, names.join(", "));
    };
    let (domain, name) = driver.qualify(published);
    let is_capacity = published.value_type == ValueType::Quantity;
    let read = Name { is_capacity, domain: domain.into(), name: name.into() }.expression();
    match (&published.only, is_capacity) {
        (_, true) => format!("a selector reads the capacity as `{read}`"),
        (None, _) => format!("write `{read}` in a selector, or `{domain}/{name}` in a constraint"),
        (Some(_), _) => format!(
            "write `has({read}) && {read} == ...` in a selector, or `{domain}/{name}` in a constraint"
        ),
    }
}

/// The closest name, preferring those of ordinary devices.
fn nearest<'a>(driver: &'a Driver, plain: &str) -> Option<&'a Published> {
    let distance = |published: &Published| {
        let candidate = simplify(driver.qualify(published).1);
        let edits = strsim::damerau_levenshtein(&candidate, plain);
        let overlaps = plain.len().min(candidate.len()) > 3
            && (candidate.contains(plain) || plain.contains(&candidate));
        (edits <= plain.len() / 4 || overlaps)
            .then_some((!driver.is_on_ordinary_devices(published), edits))
    };
    let close =
        driver.published.iter().filter_map(|published| Some((distance(published)?, published)));
    close.min_by_key(|(distance, _)| *distance).map(|(_, published)| published)
}

fn simplify(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|letter| letter.to_ascii_lowercase())
        .take(64)
        .collect()
}
