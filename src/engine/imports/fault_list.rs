//! Joins what several files and imports show of one fault.

use std::collections::BTreeMap;

use super::fault::{Fault, FaultKind};
use crate::read::model::{DistributionId, Stops};

/// Faults can be one only if they agree in this.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    kind: FaultKind,
    owner: DistributionId,
    holder: Option<DistributionId>,
    /// The file, or the other version, where each is a fault of its own.
    detail: Option<String>,
}

pub struct FaultList {
    pub all: Vec<Fault>,
    by_key: BTreeMap<Key, Vec<usize>>,
    /// A publisher changes files and their link lines, so a check tells of each file.
    is_per_file: bool,
}

impl FaultList {
    pub fn new(is_per_file: bool) -> Self {
        Self { all: Vec::new(), by_key: BTreeMap::new(), is_per_file }
    }

    /// Gives the index of the fault that this one is, or has become part of.
    pub fn add(&mut self, fault: Fault) -> usize {
        let key = self.key(&fault);
        let alike = self.by_key.entry(key).or_default();
        if let Some(&index) = alike.iter().find(|&&index| is_part_of(&fault, &self.all[index])) {
            self.all[index].absorb(fault);
            return index;
        }
        alike.push(self.all.len());
        self.all.push(fault);
        self.all.len() - 1
    }

    fn key(&self, fault: &Fault) -> Key {
        use FaultKind::*;
        let detail = match fault.kind {
            Unloadable | NotALibrary | Damaged | OtherMachine | StaticTls | ExecutableStack | Unread
            | Raises => &fault.path,
            Symbols | StringAbi | SymbolVersion | Overwritten | Order if self.is_per_file => &fault.path,
            OtherVersion if fault.stops != Stops::Feature => &fault.found,
            _ => &None,
        };
        let holder = fault.holder.filter(|_| fault.kind != Unreachable);
        Key { kind: fault.kind, owner: fault.owner, holder, detail: detail.clone() }
    }
}

/// An optional library is another fault than one that the import needs. A wrong version is one fault,
/// whatever it stops.
fn is_part_of(new: &Fault, old: &Fault) -> bool {
    let has_same_effect = (new.stops, new.importance) == (old.stops, old.importance);
    let is_about_the_package = new.is_damage()
        || (new.holder.is_some() && new.stops != Stops::Feature && old.stops != Stops::Feature);
    has_same_effect
        || is_about_the_package
        || (old.stops <= Stops::Unknown && new.names.is_subset(&old.names))
}
