//! Prometheus's text format, as dcgm-exporter or a federation endpoint serves it.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::fault::{CardLabels, Fault, Faults, Labels, label, parse_xid};
use crate::catalog::xids::Xid;

/// Its value is the last Xid.
const LAST_XID: &str = "DCGM_FI_DEV_XID_ERRORS";
/// The same, from the exporter's 1.x compatibility metrics.
const OLD_LAST_XID: &str = "dcgm_xid_errors";
/// Its value counts how often the Xid in its label `xid` came lately.
const XID_COUNT: &str = "DCGM_EXP_XID_ERRORS_COUNT";

const NAME: &str = "[a-zA-Z_:][a-zA-Z0-9_:]*";
/// What stands between a pair of quotes.
const QUOTED: &str = r#"(?:[^"\\]|\\.)*"#;

/// A name, labels and a value, and then maybe a time and an exemplar.
static SAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    let entry = format!(r#"(?:(?:{NAME}|"{QUOTED}")[ \t]*=[ \t]*)?"{QUOTED}"[ \t]*"#);
    let labels = format!(r"\{{[ \t]*(?:{entry},[ \t]*)*(?:{entry})?\}}");
    let number = r"[-+]?(?:[0-9.]+(?:[eE][-+]?[0-9]+)?|(?i:nan|inf|infinity))";
    let series = format!(r"(?:{NAME}[ \t]|(?:{NAME}[ \t]*)?(?<labels>{labels}))");
    let sample = format!(r"^{series}[ \t]*(?<value>{number})(?:[ \t]+{number})?(?:[ \t]+#.*)?$");
    Regex::new(&sample).expect("the pattern is valid")
});
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let label = format!(r#"({NAME}|"{QUOTED}")[ \t]*=[ \t]*"({QUOTED})""#);
    Regex::new(&label).expect("the pattern is valid")
});

pub fn read(name: &str, text: &str) -> Result<Faults> {
    let (mut faults, mut has_metric) = (Faults::default(), false);
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        ensure!(
            SAMPLE.is_match(line),
            "{name}:{number}: this is not a sample such as `{LAST_XID}{{UUID=\"GPU-1\"}} 79`; \
             expected Prometheus text, or an Alertmanager webhook payload"
        );
        let metric = line.split(['{', ' ', '\t']).next().unwrap_or_default();
        if [LAST_XID, OLD_LAST_XID, XID_COUNT].contains(&metric) {
            has_metric = true;
            let origin = format!("{name}:{number}");
            let fault = fault(metric, line).context(origin.clone())?;
            faults.found.extend(fault.map(|(card, xid)| Fault { origin, card, xid, alert: None }));
        }
    }
    if !has_metric {
        // No error, since the exporter leaves out a field for which DCGM has no value yet.
        faults.remarks.warnings.push(format!("{name} has no sample of {LAST_XID}"));
    }
    Ok(faults)
}

fn fault(metric: &str, line: &str) -> Result<Option<(CardLabels, Xid)>> {
    let sample = SAMPLE.captures(line).context("this is not a sample")?;
    // The labels that name a card hold nothing that is escaped.
    let labels: Labels = LABEL
        .captures_iter(sample.name("labels").map_or("", |labels| labels.as_str()))
        .map(|pair| (pair[1].trim_matches('"').to_owned(), pair[2].to_owned()))
        .collect();
    let xid = match metric {
        XID_COUNT if sample["value"].parse() == Ok(0.0) => None,
        XID_COUNT => parse_xid(label(&labels, "xid").context("the label `xid` is missing")?)?,
        _ => parse_xid(&sample["value"])?,
    };
    xid.map(|xid| Ok((CardLabels::read(&labels)?, xid))).transpose()
}
