//! An Xid on a card, in the labels of NVIDIA's dcgm-exporter.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::catalog::xids::Xid;
use crate::cluster::fence::remarks::Remarks;

/// The exporter's label, now and in earlier releases; then those that relabelling commonly adds.
const HOST_LABELS: [&str; 5] = ["hostname", "Hostname", "node", "nodename", "kubernetes_node"];

pub type Labels = BTreeMap<String, String>;

#[derive(Default)]
pub struct Faults {
    pub found: Vec<Fault>,
    pub remarks: Remarks,
}

impl Faults {
    pub fn names_uuids(&self) -> bool {
        self.found.iter().any(|fault| fault.card.uuid.is_some())
    }
}

pub struct Fault {
    /// Where in the input it stands.
    pub origin: String,
    pub card: CardLabels,
    pub xid: Xid,
    /// The alert's name and summary.
    pub alert: Option<String>,
}

impl Fault {
    pub fn cause(&self) -> String {
        match &self.alert {
            Some(alert) => format!("{}, from the alert {alert}", self.xid.described()),
            None => self.xid.described(),
        }
    }
}

pub struct CardLabels {
    /// Of the whole GPU, also in a sample of a MIG device.
    pub uuid: Option<String>,
    /// Each may be the node's name. The exporter gives its pod's if it is not told `NODE_NAME`.
    pub hosts: Vec<String>,
    pub index: Option<u32>,
    /// As Kubernetes spells it.
    pub bus_id: Option<String>,
}

impl CardLabels {
    pub fn read(labels: &Labels) -> Result<Self> {
        let index = label(labels, "gpu").map(|text| {
            text.parse().ok().with_context(|| format!("the label `gpu` is {text:?}, not an index"))
        });
        // DCGM writes `00000000:3B:00.0` for `0000:3b:00.0`.
        let bus_id = label(labels, "pci_bus_id").map(|text| {
            let is_padded = text.find(':') == Some(8);
            text.strip_prefix("0000").filter(|_| is_padded).unwrap_or(text).to_ascii_lowercase()
        });
        let hosts = HOST_LABELS.iter().filter_map(|name| label(labels, name));
        Ok(Self {
            uuid: label(labels, "UUID").or(label(labels, "uuid")).map(str::to_owned),
            hosts: hosts.map(str::to_owned).collect(),
            index: index.transpose()?,
            bus_id,
        })
    }
}

/// To Prometheus, an empty label is an absent one.
pub fn label<'l>(labels: &'l Labels, name: &str) -> Option<&'l str> {
    labels.get(name).map(String::as_str).filter(|value| !value.is_empty())
}

/// `None` for 0, which stands for no error. Prometheus may write 79 as `79.0` or `7.9e+01`.
pub fn parse_xid(text: &str) -> Result<Option<Xid>> {
    let whole = |number: f64| Some(number as u16).filter(|whole| f64::from(*whole) == number);
    let number = text.trim().parse().ok().and_then(whole);
    let number = number.with_context(|| format!("{text:?} is not an Xid, such as 79"))?;
    Ok((number > 0).then_some(Xid(number)))
}
