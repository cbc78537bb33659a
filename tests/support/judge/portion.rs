//! How much of a device a limit had and a request gets, as words added to the kind of device.

use serde_json::Value;

use super::super::objects::{items, text};

pub const HAMI_AMOUNTS: [&str; 2] = ["nvidia.com/gpumem", "nvidia.com/gpucores"];
const HAMI: &str = "hami-core-gpu.project-hami.io";

pub fn share_of(device: &str) -> String {
    format!("{device} share")
}

/// HAMi's plugin reads bare MiB, and reserves no cores beside a part of the memory.
pub fn of_limit(device: String, resource: &str, limits: &Value) -> String {
    let amount = |name: &str| limits.get(name).map(|it| text(it).replace('k', "000"));
    let [memory, cores] = HAMI_AMOUNTS.map(amount);
    let memory = memory.filter(|size| size != "0");
    match (amount("nvidia.com/gpumem-percentage"), &memory, &cores) {
        _ if resource != "nvidia.com/gpu" => device,
        (Some(percent), ..) => format!("{HAMI} {percent}% of its memory"),
        (_, None, None) if device != HAMI => device,
        _ => {
            let cores = cores.or(memory.as_ref().map(|_| "0".into()));
            hami_part(memory.map(|size| format!("{size}Mi")), cores)
        }
    }
}

/// What a request leaves out, the driver gives in full.
fn hami_part(memory: Option<String>, cores: Option<String>) -> String {
    let (memory, cores) = (memory.unwrap_or("all".into()), cores.unwrap_or("100".into()));
    format!("{HAMI} with {memory} memory and {cores} cores")
}

pub fn of_request(device: String, request: &Value, driver_shares: bool) -> Result<String, String> {
    let selectors = items(&request["selectors"]).iter().map(|it| text(&it["cel"]["expression"]));
    let selectors = Vec::from_iter(selectors);
    let selects = |wanted: &str| selectors.iter().any(|selector| selector == wanted);
    let capacity = |name: &str| request["capacity"]["requests"].get(name).map(text);
    let has_as_many = |shares: &str| {
        let test = format!(".shares == quantity('{shares}')");
        selectors.iter().any(|selector| selector.ends_with(&test))
    };
    let is_nvidia = ["gpu.nvidia.com", "mig.nvidia.com"].iter().any(|it| device.starts_with(it));
    let is_guarded = selects("device.allowMultipleAllocations");
    match capacity("shares") {
        _ if request["adminAccess"] == true => Ok(share_of(&device)),
        Some(shares) if has_as_many(&shares) => Ok(device),
        _ if !is_guarded && !request["capacity"].is_null() => {
            Err(format!("where the gate is off, a part of {device} would silently be all of it"))
        }
        _ if device == HAMI => Ok(hami_part(capacity("memory"), capacity("cores"))),
        Some(shares) if shares != "1" => Ok(format!("{device} {shares} shares")),
        _ if selects("!device.allowMultipleAllocations") => Ok(device),
        _ if is_guarded || driver_shares && is_nvidia => Ok(share_of(&device)),
        _ => Ok(device),
    }
}
