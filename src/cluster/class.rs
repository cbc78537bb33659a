//! Builds a DeviceClass from what a user knows about devices.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::amount::Amount;
use super::device::split;
use crate::catalog::products::{self, Interconnect};
use crate::catalog::{Accelerator, Catalog, Device, drivers};
use crate::dra::cel::quote;
use crate::dra::{Claim, ClaimForm, KubeVersion, Options, Topology, is_subdomain};
use crate::model::Count;
use crate::text::listing;

/// What separates the words of a product's name, in a node label or as any driver publishes it.
const SEPARATORS: [char; 3] = [' ', '_', '-'];
const MAX_SELECTORS: usize = 32;

#[derive(clap::Args)]
#[command(next_help_heading = "Which devices")]
pub struct Wishes {
    /// A vendor, such as nvidia, amd or intel, or a driver's name
    #[arg(long, value_name = "NAME", default_value = "nvidia")]
    pub vendor: String,
    /// Whole words of the product's name, in any case, such as H100; repeat it for "or"
    #[arg(long, value_name = "WORDS")]
    product: Vec<String>,
    /// The least memory, such as 40G. An "80GB" H100 has more than 80G and less than 80Gi
    #[arg(long, value_name = "QUANTITY", value_parser = parse_memory)]
    min_memory: Option<String>,
    /// Only devices on this NUMA node
    #[arg(long, value_name = "N")]
    numa_node: Option<u32>,
    /// Only devices that the driver publishes as part of an NVLink partition
    #[arg(long)]
    nvlink: bool,
    /// Only products whose links to their peers reach this many GB/s, by gpu2dra's own table
    #[arg(long, value_name = "GB/S", value_parser = parse_bandwidth)]
    min_bandwidth: Option<u32>,
    /// Add a device selector; repeatable
    #[arg(long, value_name = "CEL")]
    selector: Vec<String>,
}

fn parse_memory(text: &str) -> Result<String, &'static str> {
    let is_plausible = Amount::parse(text).is_some_and(|bytes| bytes >= Amount::from(1_000_000));
    is_plausible
        .then(|| text.to_owned())
        .ok_or("expected a quantity with its unit, such as 40G or 40Gi")
}

fn parse_bandwidth(text: &str) -> Result<u32, &'static str> {
    let number = text.trim_end_matches("/s").trim_end_matches("GB").trim_end();
    number.parse().map_err(|_| "expected a whole number of GB/s, such as 900")
}

/// The catalog's row for a vendor's whole devices. `name` is a vendor, a driver, or the first word
/// of a resource name, such as `aws`.
pub fn vendor<'c>(name: &str, catalog: &'c Catalog) -> Result<&'c Accelerator> {
    let name = name.to_ascii_lowercase();
    let rows = || catalog.accelerators().filter(|row| !row.resource.contains('*'));
    let owns = |row: &&Accelerator| row.resource.split('.').next() == Some(&name) && name != "gpu";
    let is_named = |row: &&Accelerator| row.vendor == name || row.driver() == name;
    rows().find(is_named).or_else(|| rows().find(owns)).filter(|_| !name.is_empty()).with_context(
        || {
            let mut known: Vec<_> =
                rows().map(|row| &row.vendor).filter(|name| !name.is_empty()).collect();
            known.dedup();
            format!("unknown vendor {name:?}; use {}, or a driver's name", listing(known, "or"))
        },
    )
}

/// The selectors that pick, out of the row's class, the devices that a limit can ask for.
pub(super) fn whole_devices(row: &Accelerator, catalog: &Catalog) -> Vec<String> {
    let driver = row.driver();
    let device_type = drivers::class(&row.class).and_then(|(_, class)| class.device_type.as_ref());
    let of_type =
        device_type.map(|kind| format!("{} == {}", attribute(driver, "type"), quote(kind)));
    let siblings = || catalog.accelerators().filter(|other| other.class == row.class);
    let common =
        row.selectors.iter().filter(|own| siblings().all(|other| other.selectors.contains(own)));
    [format!("device.driver == {}", quote(driver))]
        .into_iter()
        .chain(of_type)
        .chain(common.cloned())
        .collect()
}

fn attribute(domain: &str, name: &str) -> String {
    format!("device.attributes[{}].{name}", quote(domain))
}

impl Wishes {
    pub fn class(&self, name: &str, version: KubeVersion, catalog: &Catalog) -> Result<Value> {
        ensure!(
            is_subdomain(name),
            "{name:?} is not the name of a DeviceClass; use lower-case letters, digits, '-' and '.'"
        );
        let row = vendor(&self.vendor, catalog)?;
        let device = row.device(&row.resource).context("the vendor has no whole devices")?;
        let device = Device { selectors: whole_devices(row, catalog), ..device };
        let wanted = [self.products(row)?, self.memory(row), self.link(row)?, self.bandwidth(row)?];
        let options = Options {
            version,
            topology: Topology::None,
            numa_node: self.numa_node,
            selectors: wanted.into_iter().flatten().chain(self.selector.clone()).collect(),
            ..Options::default()
        };
        // A claim checks its selectors against what the driver publishes, and guards optional names.
        let Claim { selectors, .. } =
            Claim::new(&device, &Count::Exact(1), &options, ClaimForm::Plain)
                .map_err(|why| anyhow!(why))?;
        ensure!(
            selectors.len() <= MAX_SELECTORS,
            "a class holds {MAX_SELECTORS} selectors; join some with `&&`"
        );
        let selectors =
            selectors.iter().map(|expression| json!({"cel": {"expression": expression}}));
        Ok(json!({
            "apiVersion": version.api_version(),
            "kind": "DeviceClass",
            "metadata": {"name": name},
            "spec": {"selectors": selectors.collect::<Value>()},
        }))
    }

    /// What the user should know before relying on the class.
    pub fn notes(&self, row: &Accelerator) -> Vec<String> {
        let nominal = self.min_memory.iter().filter(|memory| memory.ends_with("Gi")).map(|memory| {
            let decimal = memory.trim_end_matches('i');
            format!("a card sold as {decimal}B may publish less than {memory}; {decimal} includes it")
        });
        let gated =
            row.link.iter().filter(|link| self.nvlink && link.only_whole.is_some()).map(|_| {
                "the driver publishes partitions from v0.5, with its FabricManagerPartitioning gate"
                    .into()
            });
        let sources =
            self.interconnects(row).map(|Interconnect { link, bandwidth, source, .. }| {
                format!("{link} has {bandwidth} GB/s ({source})")
            });
        nominal.chain(gated).chain(sources).collect()
    }

    fn products(&self, row: &Accelerator) -> Result<Option<String>> {
        let pattern = |product: &String| {
            let words = product.split(SEPARATORS).filter(|word| !word.is_empty());
            let words: Vec<_> = words.map(regex::escape).collect();
            ensure!(
                !words.is_empty(),
                "--product needs a word of the product's name, such as H100"
            );
            Ok(words.join("[ _-]"))
        };
        let patterns = self.product.iter().map(pattern).collect::<Result<Vec<_>>>()?;
        if patterns.is_empty() {
            return Ok(None);
        }
        let pattern = format!("(?i)(^|[ _-])({})($|[ _-])", patterns.join("|"));
        Ok(Some(format!("{}.matches({})", product_name(row)?, quote(&pattern))))
    }

    fn memory(&self, row: &Accelerator) -> Option<String> {
        let (driver, least) = (quote(row.driver()), quote(self.min_memory.as_ref()?));
        Some(format!("device.capacity[{driver}].memory.compareTo(quantity({least})) >= 0"))
    }

    fn link(&self, row: &Accelerator) -> Result<Option<String>> {
        if !self.nvlink {
            return Ok(None);
        }
        let smallest = row.link.as_ref().and_then(|link| {
            Some(link.attribute.replace("{count}", &link.counts.iter().min()?.to_string()))
        });
        let smallest = smallest.with_context(|| {
            format!("the driver {} publishes no linked groups; try --min-bandwidth", row.driver())
        })?;
        let (domain, name) = split(&smallest);
        Ok(Some(format!("has({})", attribute(domain, name))))
    }

    fn interconnects(&self, row: &Accelerator) -> impl Iterator<Item = &'static Interconnect> {
        let is_fast =
            |link: &&Interconnect| self.min_bandwidth.is_some_and(|least| link.bandwidth >= least);
        products::interconnects(row.driver()).filter(is_fast)
    }

    fn bandwidth(&self, row: &Accelerator) -> Result<Option<String>> {
        let Some(least) = self.min_bandwidth else { return Ok(None) };
        let driver = row.driver();
        let fastest = products::interconnects(driver).map(|link| link.bandwidth).max();
        let fastest = fastest.with_context(|| {
            format!("gpu2dra knows the bandwidth of no product of {driver}; use --product")
        })?;
        ensure!(
            least <= fastest,
            "no known product of {driver} reaches {least} GB/s; the fastest has {fastest}"
        );
        let name = product_name(row)?;
        let products = self.interconnects(row).flat_map(|link| &link.products);
        let (prefixes, exact): (Vec<_>, Vec<_>) =
            products.partition(|product| product.ends_with('*'));
        let exact = exact
            .into_iter()
            .map(|product| quote(product))
            .reduce(|all, next| format!("{all}, {next}"));
        let prefixes = prefixes
            .iter()
            .map(|prefix| format!("{name}.startsWith({})", quote(prefix.trim_end_matches('*'))));
        let tests = exact.map(|list| format!("{name} in [{list}]")).into_iter().chain(prefixes);
        Ok(Some(tests.collect::<Vec<_>>().join(" || ")))
    }
}

fn product_name(row: &Accelerator) -> Result<String> {
    let line = products::line(row.driver()).with_context(|| {
        format!("gpu2dra does not know how {} names its products; use --selector", row.driver())
    })?;
    Ok(attribute(&line.driver, &line.product))
}
