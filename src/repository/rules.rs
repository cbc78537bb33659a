//! The rules about files and comments.

use crate::model::rules;

rules! {
    /// A file that names an accelerator or a claim cannot be read or parsed.
    ///
    /// Its workloads are neither migrated nor checked, and the other files go on. The usual causes
    /// are a syntax error, templating other than Helm's (Jinja, ERB), an encoding other than UTF-8
    /// or UTF-16, and the limits: 64 MiB, 256 levels, a million keys and values in one document, and
    /// 100,000 values added by aliases.
    ///
    /// Correct the file, pipe what it renders through `gpu2dra -`, or leave it out with `exclude`.
    UNREADABLE_FILE = error "unreadable-file";

    /// A file was passed over without a look at its contents.
    ///
    /// That happens to a link that leaves the repository or leads nowhere, to a file or folder that
    /// may not be opened, and to the rest of a file over 64 MiB. A `gpu2dra.toml` below the top of
    /// the repository counts only when PATH is its folder or below it.
    SKIPPED_FILE = warning "skipped-file";

    /// An ignore comment no longer ignores anything.
    ///
    /// The workload was migrated, the finding is gone, or the rule's id is misspelt. Remove the
    /// comment, so that it does not hide a later finding.
    UNUSED_IGNORE = warning "unused-ignore";

    /// SOPS has signed a file that the fix would change.
    ///
    /// Its MAC covers the values that are not encrypted too, so after any edit the file would no longer
    /// decrypt. Pipe the decrypted file through `gpu2dra -`, and encrypt the result again.
    ENCRYPTED_FILE = error "encrypted-file";

    /// The fix would change files of two git repositories.
    ///
    /// A submodule or a nested repository has commits of its own, so half of the fix could be deployed
    /// without the other. Copy the files into one repository, or make the change in both by hand.
    CROSSES_REPOSITORIES = error "crosses-repositories";
}
