//! Replays the loader's breadth-first search from each file that a user would load.

use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use super::layout::{Layout, Node};
use super::search_path::{self, after_origin};
use super::{Libc, Via, needed_names};
use crate::elf::Kind;
use crate::model::{Distribution, File};
use crate::support::pattern::{file_name, folder_of};

/// What a search inside the input came to.
#[derive(Clone, Copy)]
pub enum Found<'a> {
    Library(usize, Via),
    Unreadable,
    /// Nothing, perhaps after passing over a file for another machine.
    Nothing(Option<usize>),
    Refused(Node<'a>),
}

impl Found<'_> {
    /// A library is judged by the worst that any root makes of it.
    fn badness(self) -> u8 {
        match self {
            Self::Library(..) | Self::Unreadable => 0,
            Self::Nothing(None) => 1,
            Self::Nothing(Some(_)) => 2,
            Self::Refused(_) => 3,
        }
    }
}

pub struct Search<'a> {
    files: &'a [File],
    libc: Libc,
    pub layout: Layout<'a>,
    /// Each file's own searched folders that exist in the input.
    folders: Vec<Vec<&'a str>>,
    /// Names are numbered, since many roots may each walk many libraries.
    needs: Vec<Vec<(&'a str, usize)>>,
    sonames: Vec<Option<usize>>,
    /// For each name, the files that have it as their SONAME.
    soname_holders: Vec<Vec<usize>>,
    /// Files whose results, and those of all that they load, are the same under any root.
    is_settled: Vec<bool>,
    pub is_root: Vec<bool>,
    /// For each file that some root loads, one result for each of its needs.
    pub found: Vec<Option<Vec<Found<'a>>>>,
}

/// A path that starts with `$ORIGIN`, as it reads for `file`.
pub fn expand(file: &File, path: &str, libc: Libc) -> Option<String> {
    after_origin(path, libc).map(|rest| format!("{}{rest}", folder_of(&file.installed)))
}

impl<'a> Search<'a> {
    pub fn run(facts: &'a Distribution, libc: Libc) -> Self {
        let files = &facts.files[..];
        let wanted: HashSet<_> =
            files.iter().flat_map(|file| needed_names(file, libc)).map(|(_, name)| file_name(name)).collect();
        let layout = Layout::new(facts, &wanted);
        let folders_of = |file: &'a File| {
            let searched = search_path::entries(&file.elf, libc).filter(|entry| entry.searched);
            searched.filter_map(|entry| layout.folder(&expand(file, entry.text(), libc)?)).collect()
        };
        let folders = files.iter().map(folders_of).collect();
        let mut numbers = HashMap::new();
        let mut number = |name: &'a str| {
            let next = numbers.len();
            (name, *numbers.entry(name).or_insert(next))
        };
        let needs = files
            .iter()
            .map(|file| needed_names(file, libc).map(|(_, name)| number(name)).collect())
            .collect();
        let sonames: Vec<_> =
            files.iter().map(|file| numbers.get(file.elf.soname.as_deref()?).copied()).collect();

        let mut soname_holders = vec![Vec::new(); numbers.len()];
        sonames
            .iter()
            .enumerate()
            .for_each(|(index, number)| number.iter().for_each(|&number| soname_holders[number].push(index)));

        let mut is_root = vec![true; files.len()];
        for (_, node) in wanted.iter().flat_map(|name| layout.named(name)) {
            if let Node::Elf(index) = *node {
                is_root[index] =
                    files[index].elf.kind != Kind::SharedLibrary || files[index].elf.is_python_extension;
            }
        }
        let (found, is_settled) = (vec![None; files.len()], vec![false; files.len()]);
        let mut search =
            Self { files, libc, layout, folders, needs, sonames, soname_holders, is_settled, is_root, found };
        (0..files.len()).for_each(|root| {
            if search.is_root[root] {
                search.load(root)
            }
        });
        // What is left is needed only in a cycle, or by files that cannot reach it.
        for index in 0..files.len() {
            if search.found[index].is_none() {
                search.is_root[index] = true;
                search.load(index);
            }
        }
        search
    }

    /// The shortcut that keeps time in proportion when many roots share many libraries: where no name
    /// could resolve in two ways, each library is walked once. Says whether that held for this root.
    fn settle(&mut self, root: usize) -> bool {
        let (mut results, mut pending) = (HashMap::new(), vec![root]);
        while let Some(index) = pending.pop() {
            if self.is_settled[index] || results.contains_key(&index) {
                continue;
            }
            let only_answer = |&(name, number): &(&str, usize)| {
                let (found, holders) = (self.search(index, name, &[]), &self.soname_holders[number]);
                match (found, self.layout.named(file_name(name))) {
                    (Found::Library(library, _), [_]) if holders.iter().all(|&holder| holder == library) => {
                        Some(found)
                    }
                    (_, []) if holders.is_empty() => Some(found),
                    _ => None,
                }
            };
            let Some(found) = self.needs[index].iter().map(only_answer).collect::<Option<Vec<_>>>() else {
                return false;
            };
            pending.extend(found.iter().filter_map(|found| {
                if let Found::Library(library, _) = found { Some(*library) } else { None }
            }));
            results.insert(index, found);
        }
        for (index, found) in results {
            self.is_settled[index] = true;
            self.found[index].get_or_insert(found);
        }
        true
    }

    fn load(&mut self, root: usize) {
        if self.settle(root) {
            return;
        }
        let mut by_name: Vec<Option<usize>> = vec![None; self.soname_holders.len()];
        let mut is_loaded = vec![false; self.files.len()];
        is_loaded[root] = true;
        self.answer_to_soname(root, &mut by_name);
        let mut queue = VecDeque::from([(root, Rc::<[&str]>::from([]))]);
        while let Some((index, inherited)) = queue.pop_front() {
            let own = &self.folders[index];
            let is_runpath = self.libc == Libc::Glibc && self.files[index].elf.runpath.is_some();
            let passed_on = if is_runpath || inherited.starts_with(own) {
                inherited.clone()
            } else {
                own.iter().chain(inherited.iter().filter(|folder| !own.contains(folder))).copied().collect()
            };
            let inherited = if is_runpath { &[] } else { &inherited[..] };
            let mut results = Vec::with_capacity(self.needs[index].len());
            for &(name, number) in &self.needs[index] {
                let found = match by_name[number] {
                    Some(loaded) => Found::Library(loaded, Via::EarlierLoad),
                    None => self.search(index, name, inherited),
                };
                if let Found::Library(library, _) = found {
                    if !name.contains('/') {
                        by_name[number] = Some(library);
                    }
                    if !std::mem::replace(&mut is_loaded[library], true) {
                        self.answer_to_soname(library, &mut by_name);
                        queue.push_back((library, passed_on.clone()));
                    }
                }
                results.push(found);
            }
            match &mut self.found[index] {
                None => self.found[index] = Some(results),
                Some(worst) => (worst.iter_mut().zip(results))
                    .filter(|(old, new)| new.badness() > old.badness())
                    .for_each(|(old, new)| *old = new),
            }
        }
    }

    fn answer_to_soname(&self, index: usize, by_name: &mut [Option<usize>]) {
        if let Some(number) = self.sonames[index].filter(|_| self.libc == Libc::Glibc) {
            by_name[number].get_or_insert(index);
        }
    }

    fn search(&self, requester: usize, name: &str, inherited: &[&'a str]) -> Found<'a> {
        let file = &self.files[requester];
        if name.contains('/') {
            let path = expand(file, name, self.libc).filter(|_| self.libc == Libc::Glibc);
            let folder = path.as_deref().and_then(|path| self.layout.folder(folder_of(path)));
            return self.first_in(
                folder.map(|folder| (folder, Via::Path)).into_iter(),
                file_name(name),
                file,
            );
        }
        let own_tag = if file.elf.runpath.is_some() { Via::Runpath } else { Via::Rpath };
        let own = self.folders[requester].iter().map(|&folder| (folder, own_tag));
        self.first_in(own.chain(inherited.iter().map(|&folder| (folder, Via::Inherited))), name, file)
    }

    fn first_in(
        &self,
        folders: impl Iterator<Item = (&'a str, Via)>,
        name: &str,
        requester: &File,
    ) -> Found<'a> {
        let candidates = self.layout.named(name);
        let mut passed_over = None;
        for (folder, via) in folders.take_while(|_| !candidates.is_empty()) {
            let Some(&(_, node)) = candidates.iter().find(|(holder, _)| *holder == folder) else { continue };
            let index = match node {
                Node::Elf(index) => index,
                Node::Unreadable => return Found::Unreadable,
                Node::Other(..) => return Found::Refused(node),
            };
            let candidate = &self.files[index].elf;
            match (candidate.machine == requester.elf.machine, self.libc) {
                (false, Libc::Glibc) => passed_over = Some(index),
                (true, _) if candidate.kind == Kind::SharedLibrary => return Found::Library(index, via),
                _ => return Found::Refused(node),
            }
        }
        Found::Nothing(passed_over)
    }
}
