//! What one root brings into a process.

use std::rc::Rc;

use super::search::Found;
use crate::read::model::FileId;

/// In the order of loading, which is also the order of symbol lookup. The root comes first.
pub type Scope = Vec<ScopeEntry>;

pub struct ScopeEntry {
    pub file: FileId,
    /// The result of each of the file's needs under this root.
    pub found: Rc<[Found]>,
}
