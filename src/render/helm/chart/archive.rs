//! Unpacks a chart's archive in memory.

use std::collections::BTreeMap;
use std::io::{self, Read};

use flate2::read::GzDecoder;

/// For an archive and the archives inside it together.
pub const MAX_UNPACKED: u64 = 64 << 20;
const MAX_FILES: usize = 20_000;

/// Contents by path in the chart.
pub type PackedFiles = BTreeMap<String, Vec<u8>>;

/// The name of the archive's top folder, and the files in it. Takes their size from `allowance`.
pub fn unpack(packed: impl Read, allowance: &mut u64) -> io::Result<(String, PackedFiles)> {
    let mut stream = GzDecoder::new(packed).take(*allowance);
    let unpacked = read_entries(&mut stream);
    *allowance = stream.limit();
    if *allowance == 0 {
        return Err(io::Error::other("it unpacks to more than the limit of 64 MiB"));
    }
    unpacked
}

fn read_entries(stream: impl Read) -> io::Result<(String, PackedFiles)> {
    let (mut top, mut files) = (String::new(), PackedFiles::new());
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        let parts = Vec::from_iter(path.split('/').filter(|part| !matches!(*part, "" | ".")));
        if !entry.header().entry_type().is_file() || parts.len() < 2 {
            continue;
        }
        if parts.contains(&"..") {
            return Err(io::Error::other("a path in it leads out of the chart"));
        }
        if files.len() == MAX_FILES {
            return Err(io::Error::other("it holds more than the limit of 20,000 files"));
        }
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        parts[0].clone_into(&mut top);
        files.insert(parts[1..].join("/"), bytes);
    }
    if !files.contains_key("Chart.yaml") {
        return Err(io::Error::other("it holds no Chart.yaml"));
    }
    Ok((top, files))
}
