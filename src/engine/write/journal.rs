//! The list of a batch's files, which stands in the repository's root while they are renamed.
//!
//! Each field ends with a zero byte. Format 1 has only paths. Format 2 opens with an empty field, and
//! has for each file its path and the fingerprints of its old and its new contents.

use std::fs;
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use super::names::{kept, staged};
use crate::repository::Format;
use crate::text::hex;

/// Of a file's contents. Empty for a file that does not exist.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Fingerprint(Vec<u8>);

impl Fingerprint {
    pub fn of(path: &Path) -> Self {
        let digest = fs::read(path).map(|bytes| hex(&Sha256::digest(bytes)));
        Self(digest.unwrap_or_default().into_bytes())
    }

    pub fn is_absent(&self) -> bool {
        self.0.is_empty()
    }
}

pub(super) struct Listed {
    /// Absolute.
    pub target: PathBuf,
    pub old: Fingerprint,
    /// `None` for a file that a journal of format 1 lists and that is no longer staged.
    pub new: Option<Fingerprint>,
}

/// The journal for `paths`, whose old and new contents already lie beside them.
pub(super) fn encode<'p>(root: &Path, paths: impl Iterator<Item = &'p Path>) -> Vec<u8> {
    let mut bytes = vec![0];
    for path in paths {
        let [old, new] = [kept, staged].map(|sibling| Fingerprint::of(&sibling(&root.join(path))));
        for field in [path.as_os_str().as_encoded_bytes(), &old.0, &new.0] {
            bytes.extend(field.iter().chain([&0]));
        }
    }
    bytes
}

/// `None` if it is damaged.
pub(super) fn decode(root: &Path, bytes: &[u8]) -> Option<Vec<Listed>> {
    let fields = Vec::from_iter(bytes.strip_suffix(&[0])?.split(|byte| *byte == 0));
    let Some(([], fields)) = fields.split_first().map(|(first, rest)| (*first, rest)) else {
        let of_format_1 = |name: &&[u8]| {
            let target = target(root, name)?;
            let new = Some(Fingerprint::of(&staged(&target))).filter(|new| !new.is_absent());
            Some(Listed { old: Fingerprint::of(&kept(&target)), new, target })
        };
        return fields.iter().map(of_format_1).collect();
    };
    let (files, []) = fields.as_chunks() else { return None };
    let listed = |[name, old, new]: &[&[u8]; 3]| {
        let [old, new] = [old, new].map(|field| Fingerprint(field.to_vec()));
        Some(Listed { target: target(root, name)?, old, new: Some(new) })
    };
    files.iter().map(listed).collect()
}

/// Anyone can write a journal, so it is believed only about files that a fix could hold.
fn target(root: &Path, name: &[u8]) -> Option<PathBuf> {
    #[cfg(unix)]
    let path = Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name));
    #[cfg(not(unix))]
    let path = Path::new(std::str::from_utf8(name).ok()?);
    let is_plain =
        path.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"));
    let is_editable = !matches!(Format::of(path), Format::Script | Format::Program);
    let target = root.join(path);
    (is_plain && is_editable && target.parent()?.canonicalize().ok()?.starts_with(root))
        .then_some(target)
}
