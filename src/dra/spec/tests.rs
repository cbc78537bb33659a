use std::sync::Arc;

use serde_json::{Value, json};

use super::{ClaimSpec, Relation};
use crate::dra::{Field, KubeVersion, Stated, Unclear};
use crate::model::{DataPath, Gap, Unknown, Unknowns};

fn read(devices: &Value, doubts: &[(DataPath, Gap)]) -> ClaimSpec {
    let why = Arc::new(Unknown { cause: "it is random".into(), help: "".into(), location: None });
    let mut unknowns = Unknowns::default();
    doubts.iter().for_each(|(at, gap)| unknowns.add(at.clone(), *gap, why.clone()));
    ClaimSpec::read(&Field::root(&json!({"devices": devices}), &unknowns))
}

#[test]
fn every_part_is_written_as_it_was_read() {
    let share = json!({
        "deviceClassName": "gpu",
        "allocationMode": "ExactCount",
        "count": "${N}",
        "selectors": [{"cel": {"expression": "1 < 2"}}],
        "tolerations": [{"key": "k", "operator": "Equal", "value": "v", "effect": "NoExecute", "tolerationSeconds": 5}],
        "adminAccess": true,
        "capacity": {"requests": {"memory": "4Gi"}},
    });
    let devices = json!({
        "requests": [
            {"name": "gpu", "exactly": share},
            {"name": "nic", "firstAvailable": [{"name": "efa", "deviceClassName": "efa", "count": 4}]},
        ],
        "constraints": [{"requests": ["gpu", "nic/efa"], "matchAttribute": "a/b"}, {"distinctAttribute": "a/c"}],
        "config": [{"requests": ["gpu"], "opaque": {"driver": "d", "parameters": {"kind": "GpuConfig"}}}],
    });
    let spec = read(&devices, &[]);
    assert_eq!(spec.to_value(KubeVersion(34)).to_string(), devices.to_string());
    assert_eq!(spec.constraints[1].relation, Relation::Distinct);
    assert_eq!(
        spec.requests[1].alternatives[0].at.to_string(),
        "devices.requests[1].firstAvailable[0]"
    );

    let flat = spec.to_value(KubeVersion(32));
    assert_eq!(flat["requests"][0]["deviceClassName"], "gpu");
    assert_eq!(read(&flat, &[]).to_value(KubeVersion(34)), devices);
}

#[test]
fn what_cannot_be_told_is_never_absent() {
    let devices = json!({"requests": [
        {"name": "a", "exactly": {"deviceClassName": "gpu", "count": 2}},
        {"name": "b", "exactly": {"deviceClassName": "gpu"}},
        {"name": "c", "exactly": "${REQUEST}"},
        {"name": "d", "exactly": {"count": "2"}},
        {"name": "e", "exactly": {"deviceClassName": "gpu"}},
    ]});
    let exactly = |index| DataPath::ROOT.keys("devices.requests").index(index).key("exactly");
    let spec = read(&devices, &[(exactly(1), Gap::Entries), (exactly(0).key("count"), Gap::Value)]);
    let all = Vec::from_iter(spec.alternatives().map(|(_, alternative)| alternative));
    let counts = Vec::from_iter(all.iter().map(|each| each.device_count()));
    assert_eq!(counts, [None, None, None, None, Some(1)]);
    assert_eq!(all[0].count.get().unwrap_err().to_string(), "it is random");
    assert_eq!(all[1].class, "gpu".into());
    assert!(all[1].selectors.is_open() && !all[0].selectors.is_open());
    assert_eq!(all[2].class, Stated::Unclear(Unclear::Placeholder("${REQUEST}".into())));
    assert_eq!(all[3].count, Stated::Unclear(Unclear::Malformed(json!("2"))));
    assert!(!spec.hides_request_names());
}
