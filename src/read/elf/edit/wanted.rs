//! The new bytes of each dynamic string.

use object::elf::{self, DynamicTag};

use crate::read::elf::image::text;
use crate::read::elf::linkage::Linkage;

pub struct Wanted<'a> {
    pub before: &'a Linkage,
    pub after: &'a Linkage,
}

pub enum Action {
    Kept,
    Dropped,
    Becomes(Vec<u8>),
}

impl Wanted<'_> {
    fn search_paths(&self) -> [(DynamicTag, &Option<String>, &Option<String>); 2] {
        [
            (elf::DT_RPATH, &self.before.rpath, &self.after.rpath),
            (elf::DT_RUNPATH, &self.before.runpath, &self.after.runpath),
        ]
    }

    /// A version need's library counts as DT_NEEDED.
    pub fn action(&self, tag: DynamicTag, old: &[u8]) -> Action {
        let new = match self
            .search_paths()
            .into_iter()
            .find(|(known, before, after)| *known == tag && before != after)
        {
            Some((.., None)) => return Action::Dropped,
            Some((.., after)) => after.as_ref(),
            None if tag == elf::DT_NEEDED => {
                self.before.renamed(self.after).find(|(name, _)| **name == text(old)).map(|(_, new)| new)
            }
            None => None,
        };
        new.map_or(Action::Kept, |new| Action::Becomes(encode_like(old, new)))
    }

    pub fn new_tags(&self) -> impl Iterator<Item = (DynamicTag, Vec<u8>)> {
        let absent = self.search_paths().into_iter().filter(|(_, before, _)| before.is_none());
        absent.filter_map(|(tag, _, after)| Some((tag, after.clone()?.into_bytes())))
    }

    pub fn clears_stack(&self) -> bool {
        self.before.executable_stack != self.after.executable_stack
    }
}

/// A string that was read as Latin-1 gets its own bytes back.
fn encode_like(old: &[u8], new: &str) -> Vec<u8> {
    let latin = || new.chars().map(|character| u8::try_from(character).ok()).collect();
    str::from_utf8(old).is_err().then(latin).flatten().unwrap_or_else(|| new.into())
}
