//! What the imports show about the files that depend on an earlier load. The lints and `fix` ask this.

use std::hash::Hash;

use foldhash::HashMap;

use crate::engine::provider::Answer;
use crate::read::model::FileId;

/// A file that loads on demand has an entry only where the import's own loads settle the question.
#[derive(Default)]
pub struct Evidence {
    /// By file and needed name, whether the library is in the process by then.
    pub libraries: HashMap<(FileId, String), Answer>,
    /// For a file with undefined symbols, whether a library that was loaded globally defines them.
    pub symbols: HashMap<FileId, Answer>,
}

impl Evidence {
    /// The worse answer of two imports counts.
    pub fn absorb(&mut self, other: Self) {
        keep_worse(&mut self.libraries, other.libraries);
        keep_worse(&mut self.symbols, other.symbols);
    }

    /// For imports that users may never make, so that what they lack is not held against a file.
    pub fn add_proofs(&mut self, other: Self) {
        for (key, answer) in other.libraries.into_iter().filter(|(_, answer)| *answer == Answer::Yes) {
            self.libraries.entry(key).or_insert(answer);
        }
        for (file, answer) in other.symbols.into_iter().filter(|(_, answer)| *answer != Answer::No) {
            self.symbols.entry(file).or_insert(answer);
        }
    }
}

fn keep_worse<Key: Eq + Hash>(all: &mut HashMap<Key, Answer>, more: HashMap<Key, Answer>) {
    for (key, answer) in more {
        let known = all.entry(key).or_insert(answer);
        *known = answer.min(*known);
    }
}
