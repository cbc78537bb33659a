//! What a rule remembers in its annotations. Their names are a stored format.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use crate::cluster::device::Device;

const UUID: &str = "gpu2dra/device-uuid";
const PARENT_UUID: &str = "gpu2dra/parent-uuid";
const EXPIRES: &str = "gpu2dra/expires";
const REASON: &str = "gpu2dra/reason";

/// The hardware behind a device's name, as far as it is known. Names can change with a reboot.
#[derive(Clone, Default, PartialEq)]
pub struct Hardware {
    pub uuid: Option<String>,
    /// For a MIG device, the UUID of its GPU.
    pub parent_uuid: Option<String>,
}

impl Hardware {
    pub fn of(device: &Device) -> Self {
        let attribute = |name| device.own(name).map(ToString::to_string);
        Self { uuid: attribute("uuid"), parent_uuid: attribute("parentUUID") }
    }

    /// The UUID of the whole card.
    pub fn card(&self) -> Option<&str> {
        self.parent_uuid.as_deref().or(self.uuid.as_deref())
    }

    /// Its own UUID and its parent's, as [`bare`] spells them.
    pub fn uuids(&self) -> impl Iterator<Item = String> {
        self.uuid.iter().chain(&self.parent_uuid).map(|uuid| bare(uuid))
    }

    /// Whether both are known, and are different cards.
    pub fn differs_from(&self, other: &Self) -> bool {
        let is_shared = |uuid| other.uuids().any(|theirs| theirs == uuid);
        self.card().is_some() && other.card().is_some() && !self.uuids().any(is_shared)
    }
}

/// A UUID is accepted in either case, with or without NVIDIA's `GPU-` prefix.
pub fn bare(uuid: &str) -> String {
    uuid.to_ascii_lowercase().trim_start_matches("gpu-").to_owned()
}

#[derive(Clone, Default, PartialEq)]
pub struct FenceRecord {
    pub hardware: Hardware,
    /// As written, since a person may have edited it.
    pub expires: Option<String>,
    pub reason: Option<String>,
}

impl FenceRecord {
    pub fn read(annotations: &BTreeMap<String, String>) -> Self {
        let [uuid, parent_uuid, expires, reason] =
            [UUID, PARENT_UUID, EXPIRES, REASON].map(|key| annotations.get(key).cloned());
        Self { hardware: Hardware { uuid, parent_uuid }, expires, reason }
    }

    pub fn annotations(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { hardware: Hardware { uuid, parent_uuid }, expires, reason } = self;
        [(UUID, uuid), (PARENT_UUID, parent_uuid), (EXPIRES, expires), (REASON, reason)]
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_deref()?)))
    }

    /// A time that cannot be read never comes.
    pub fn expiry(&self) -> Option<Timestamp> {
        self.expires.as_ref()?.parse().ok()
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expiry().is_some_and(|expiry| expiry <= now)
    }

    /// For comparing how long two fences last.
    pub fn end(&self) -> Timestamp {
        self.expiry().unwrap_or(Timestamp::MAX)
    }

    pub fn unreadable_expiry(&self) -> Option<String> {
        let text = self.expires.as_ref().filter(|_| self.expiry().is_none())?;
        Some(format!(
            "never expires: {EXPIRES} is {text:?}, not a time such as 2030-01-31T12:00:00Z"
        ))
    }
}
