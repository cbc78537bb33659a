//! What a run has to say besides its changes.

#[derive(Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// Each fails the run, but only after the rest of its work: one bad alert must not leave
    /// another card in service.
    pub errors: Vec<String>,
}
