//! Lists the paths in git's index, without running git. The format is `gitformat-index`, versions 2 to 4.

use std::fs;
use std::path::{Component, Path, PathBuf};

use tracing::debug;

use crate::text::hex;

/// The times, device, inode, mode, owner and size that open an entry.
const STAT_SIZE: usize = 40;
const MODE_OFFSET: usize = 24;
const SUBMODULE_MODE: u32 = 0o160_000;
/// Set if two more bytes of flags follow.
const EXTENDED_FLAG: u16 = 0x4000;

pub(super) struct TrackedPath {
    /// From the top of the work tree.
    pub path: PathBuf,
    pub is_submodule: bool,
}

/// Empty if the work tree at `top` has no index that can be read.
pub(super) fn read(top: &Path) -> Vec<TrackedPath> {
    let folder = git_folder(top);
    let hash_size = hash_size(&folder);
    let read = |name: &str| read_file(&folder.join(name));
    let Some(bytes) = read("index") else { return Vec::new() };
    let Some((mut paths, extensions)) = entries(&bytes, hash_size) else {
        debug!(
            "{}: the index cannot be read, so ignore files hide tracked files too",
            folder.display()
        );
        return Vec::new();
    };
    // A split index keeps most entries in another file. Those that it has since removed count too.
    if let Some(shared) = shared_index(extensions, hash_size).and_then(|name| read(&name)) {
        paths.extend(entries(&shared, hash_size).into_iter().flat_map(|(paths, _)| paths));
    }
    paths
}

fn read_file(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

fn read_text(path: &Path) -> String {
    String::from_utf8(read_file(path).unwrap_or_default()).unwrap_or_default()
}

/// In a submodule or a linked work tree, `.git` is a file that names the folder.
fn git_folder(top: &Path) -> PathBuf {
    let own = top.join(".git");
    read_text(&own).strip_prefix("gitdir:").map_or(own, |named| top.join(named.trim()))
}

fn hash_size(folder: &Path) -> usize {
    let common = folder.join(read_text(&folder.join("commondir")).trim());
    let config = read_text(&common.join("config")).to_ascii_lowercase().replace([' ', '\t'], "");
    if config.lines().any(|line| line == "objectformat=sha256") { 32 } else { 20 }
}

/// The entries, and the bytes after them.
fn entries(mut rest: &[u8], hash_size: usize) -> Option<(Vec<TrackedPath>, &[u8])> {
    rest = rest.strip_prefix(b"DIRC")?;
    let version = number(rest.split_off(..4)?).filter(|version| (2..=4).contains(version))?;
    let count = number(rest.split_off(..4)?)?;
    let (mut paths, mut name) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let before = rest.len();
        let mode = number(&rest.split_off(..STAT_SIZE + hash_size)?[MODE_OFFSET..])?;
        if u16::from_be_bytes(*rest.split_off(..2)?.first_chunk()?) & EXTENDED_FLAG != 0 {
            rest.split_off(..2)?;
        }
        // Version 4 gives a name as how much to cut off the one before, and what to put in its place.
        let kept = if version == 4 { name.len().checked_sub(varint(&mut rest)?)? } else { 0 };
        name.truncate(kept);
        name.extend(rest.split_off(..memchr::memchr(0, rest)?)?);
        let padding = if version == 4 { 1 } else { 8 - (before - rest.len()) % 8 };
        rest.split_off(..padding)?;
        let path = PathBuf::from(String::from_utf8_lossy(&name).as_ref());
        if !name.is_empty() && path.components().all(|part| matches!(part, Component::Normal(_))) {
            paths.push(TrackedPath { path, is_submodule: mode == SUBMODULE_MODE });
        }
    }
    Some((paths, rest))
}

/// The name of the file that the extension `link` points to.
fn shared_index(mut extensions: &[u8], hash_size: usize) -> Option<String> {
    loop {
        let signature = extensions.split_off(..4)?;
        let size = number(extensions.split_off(..4)?)?;
        let data = extensions.split_off(..size as usize)?;
        if signature == b"link" {
            let hash = hex(data.get(..hash_size)?);
            return Some(format!("sharedindex.{hash}"));
        }
    }
}

fn number(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_be_bytes)
}

/// Seven bits to a byte, the highest first. Each byte that is not the last adds 1.
fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        value += usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
