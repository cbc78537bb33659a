//! A file of a chart, which is read when a template asks for it.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::render::helm::budget::MAX_TEXT;

#[derive(Debug)]
pub struct ChartFile {
    /// Its path in the chart, with slashes.
    pub name: String,
    on_disk: Option<PathBuf>,
    bytes: OnceLock<Option<Vec<u8>>>,
}

impl ChartFile {
    pub fn on_disk(name: String, absolute: PathBuf) -> Self {
        Self { name, on_disk: Some(absolute), bytes: OnceLock::new() }
    }

    pub fn holding(name: String, bytes: Vec<u8>) -> Self {
        Self { name, on_disk: None, bytes: OnceLock::from(Some(bytes)) }
    }

    /// A link that leads out of the chart.
    pub fn out_of_reach(name: String) -> Self {
        Self { name, on_disk: None, bytes: OnceLock::new() }
    }

    pub fn is_out_of_reach(&self) -> bool {
        self.on_disk.is_none() && self.bytes().is_none()
    }

    /// `None` if it cannot be read, or is too large for a template.
    pub fn bytes(&self) -> Option<&[u8]> {
        let read = || {
            let path = self.on_disk.as_ref()?;
            fs::metadata(path)
                .ok()
                .filter(|file| file.is_file() && file.len() <= MAX_TEXT as u64)?;
            fs::read(path).ok()
        };
        self.bytes.get_or_init(read).as_deref()
    }
}
