//! Decides on each remedy once, and makes one repair of those that are due.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::commands::{Repair, carry_out};
use super::decide::decide;
use super::inventory::Inventory;
use super::pip::Pip;
use super::step::{Decision, NoCommand, RepairStep};
use crate::engine::imports::{Imports, Remedy};
use crate::engine::neighbours::ResolvedEnv;
use crate::read::input::environment::Environment;

pub struct Repairer<'a> {
    inventory: Inventory<'a>,
    has_installer: bool,
    decisions: RefCell<BTreeMap<Remedy, Decision>>,
}

impl<'a> Repairer<'a> {
    pub fn new(all: &'a ResolvedEnv, environment: &'a Environment, imports: &Imports) -> Self {
        let inventory = Inventory::new(all, environment, imports);
        Self { has_installer: Pip::of(&inventory).is_some(), inventory, decisions: RefCell::default() }
    }

    fn decision(&self, remedy: &Remedy) -> Decision {
        let needs_installer = |step: &RepairStep| match step {
            RepairStep::Reinstall(id) => self.inventory.is_pips(*id),
            RepairStep::Uninstall(_) | RepairStep::Change(_) => true,
            _ => false,
        };
        let decide = || match decide(&self.inventory, remedy)? {
            steps if !self.has_installer && steps.iter().any(needs_installer) => Err(NoCommand::Unknown),
            steps => Ok(steps),
        };
        self.decisions.borrow_mut().entry(remedy.clone()).or_insert_with(decide).clone()
    }

    /// Empties the remedies of one fault unless a command can apply each. Gives the conflict, if known.
    pub fn vet(&self, remedies: &mut Vec<Remedy>) -> Option<String> {
        let no_command = remedies.iter().find_map(|remedy| self.decision(remedy).err())?;
        remedies.clear();
        match no_command {
            NoCommand::Conflict(text) => Some(text),
            NoCommand::Unknown => None,
        }
    }

    pub fn repair<'r>(&self, remedies: impl Iterator<Item = &'r Remedy>) -> Repair {
        let (mut steps, mut repair) = (Vec::new(), Repair::default());
        for remedy in BTreeSet::from_iter(remedies) {
            match self.decision(remedy) {
                Ok(own) => steps.extend(own),
                Err(no_command) => repair.note_conflict(no_command),
            }
        }
        carry_out(&self.inventory, steps, repair)
    }
}
