//! What makes a fix unsafe. Each reason is a clause that follows "since".

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::outside::{lost_libraries, lost_plug_ins};
use super::search_paths::Edited;
use super::trial::Edit;
use crate::engine::loader::search_path::{self, PathKind};
use crate::engine::loader::system;
use crate::engine::resolve::{DistView, Need, Resolution, ResolutionKind, UnresolvedCause};
use crate::lint::config::Config;
use crate::lint::{Checker, ErrorCounts};
use crate::read::elf::{Elf, Kind};
use crate::read::model::{FileId, Fix, PerFile};
use crate::read::scan::cuda::Identity;
use crate::support::{brief, file_name, folder_of};

/// How a distribution loads before any fix.
pub struct Baseline<'a> {
    config: &'a Config,
    original: DistView<'a>,
    /// Counted on first use, since most fixed inputs have no error left to compare.
    errors: OnceCell<ErrorCounts>,
    unresolved: HashSet<(FileId, String)>,
    needs: PerFile<Vec<(ResolutionKind, Option<FileId>)>>,
    /// What each root loads, where a name could reach another file under another root.
    scopes: Vec<(FileId, Vec<FileId>)>,
    /// The entries that the loader searches and that lead out of the input, and whether others inherit them.
    outside_entries: HashMap<(FileId, String), bool>,
}

fn is_stub(subject: DistView, file: FileId) -> bool {
    subject.set()[file].cuda.identity == Some(Identity::Stub)
}

/// No real library is lost with such a folder.
fn holds_only_stubs(folder: &str) -> bool {
    file_name(folder.trim_end_matches(['/', '.'])) == "stubs"
}

/// A static PIE and the loader itself assert that they have no search path.
fn relocates_itself(elf: &Elf) -> bool {
    elf.kind == Kind::StaticExecutable || elf.soname.as_deref().is_some_and(system::is_loader)
}

/// The undefined symbols, which stop a file from loading whatever the config ignores.
fn unresolved(subject: DistView) -> impl Iterator<Item = (FileId, String)> {
    subject.files().flat_map(move |(file, _)| {
        let missing =
            subject.alone().unresolved(file).iter().filter(|each| each.cause != UnresolvedCause::Unlinked);
        missing.map(move |each| (file, each.name.clone()))
    })
}

impl<'a> Baseline<'a> {
    pub fn of(subject: DistView<'a>, config: &'a Config) -> Self {
        let (graph, loader) = (subject.alone(), &subject.alone().loader);
        let resolution = |need: &Need| (need.resolution.kind(), need.resolution.bundled());
        let mut outside_entries = HashMap::new();
        for (id, file) in subject.files() {
            // An empty entry is padding, which names no library's folder.
            let entries = search_path::entries(&file.elf, loader.libc)
                .filter(|entry| entry.searched && entry.kind != PathKind::Empty);
            let outside = entries
                .map(|entry| entry.text())
                .filter(|entry| loader.folder_reached(id, entry).is_none() && !holds_only_stubs(entry));
            outside_entries
                .extend(outside.map(|entry| ((id, entry.into()), loader.libc.passes_paths_on(&file.elf))));
        }
        let mut names = HashSet::new();
        let is_plain = subject.files().all(|(_, file)| names.insert(file_name(&file.path)))
            && graph
                .needs
                .iter()
                .flatten()
                .all(|need| !matches!(need.resolution, Resolution::Unreachable(_)));
        let scope = |root| (root, loader.scope(root).iter().map(|member| member.file).collect());
        Self {
            config,
            original: subject,
            errors: OnceCell::new(),
            unresolved: unresolved(subject).collect(),
            needs: graph.needs.map(|_, needs| needs.iter().map(resolution).collect()),
            scopes: loader.roots().filter(|_| !is_plain).map(scope).collect(),
            outside_entries,
        }
    }

    /// Why one edit is unsafe by itself, such as by removing what may be the only path to a library.
    pub fn lost_search_path(&self, after: &Edited, (fix, file): &Edit) -> Option<String> {
        match fix {
            Fix::AddEntry(_) => relocates_itself(&after.set()[*file].elf)
                .then(|| "the file relocates itself, and then aborts on a search path".into()),
            Fix::ClearStack => Some("code that runs on the stack would then crash".into()),
            Fix::DropEntry(entry) => {
                let files = after.searchers(*file, *self.outside_entries.get(&(*file, entry.clone()))?);
                let needs = after
                    .alone()
                    .needs_of(files.iter().copied())
                    .filter(|(_, need)| !need.name.contains('/'));
                lost_libraries(after, entry, &Vec::from_iter(needs))
                    .or_else(|| lost_plug_ins(after, entry, &files))
            }
            Fix::ReplaceNeeded { from, .. } if holds_only_stubs(folder_of(from)) => None,
            Fix::ReplaceNeeded { from, to } => {
                let renamed =
                    Vec::from_iter(after.alone().needs_of([*file]).filter(|(_, need)| need.name == *to));
                lost_libraries(after, folder_of(from), &renamed)
            }
        }
    }

    /// What all edits together would break, by the affected file. `None` is the input as a whole.
    pub fn changes(&self, after: &Edited) -> BTreeMap<Option<FileId>, String> {
        let (graph, set) = (after.alone(), after.set());
        let of_needs = graph.needs.entries().filter_map(|(file, needs)| {
            let mut pairs = self.needs[file].iter().zip(needs);
            let (_, need) =
                pairs.find(|(before, need)| !is_harmless(after.view, **before, &need.resolution))?;
            Some((file, format!("{} would no longer get the same {}", set[file].path, need.name)))
        });
        let of_scopes =
            self.scopes.iter().filter(|(root, _)| graph.loader.is_root(*root)).filter_map(|(root, files)| {
                let now: HashSet<_> = graph.loader.scope(*root).iter().map(|member| member.file).collect();
                let lost = files.iter().find(|file| !now.contains(file) && !is_stub(after.view, **file))?;
                Some((*root, format!("{} would no longer load {}", set[*root].path, set[*lost].path)))
            });
        let of_imports =
            unresolved(after.view).filter(|each| !self.unresolved.contains(each)).map(|(file, name)| {
                (
                    file,
                    format!(
                        "{} would then import {}, which nothing defines for it",
                        set[file].path,
                        brief([&*name].into_iter())
                    ),
                )
            });
        let errors = Checker::errors(after.view, &after.imports, self.config).into_iter();
        let before =
            || self.errors.get_or_init(|| Checker::errors(self.original, &OnceCell::new(), self.config));
        let of_errors =
            errors.filter(|(key, count)| before().get(key) < Some(count)).map(|((file, rule), _)| {
                let name = file.map_or(&after.package().name, |file| &set[file].path);
                (file, format!("{name} would then get the error {rule}"))
            });
        let of_files = of_imports.chain(of_scopes).chain(of_needs).map(|(file, reason)| (Some(file), reason));
        of_errors.chain(of_files).collect()
    }
}

fn is_harmless(
    subject: DistView,
    (kind, library): (ResolutionKind, Option<FileId>),
    after: &Resolution,
) -> bool {
    if (kind, library) == (after.kind(), after.bundled()) {
        return true;
    }
    let is_worse = after.bundled().is_some_and(|file| is_stub(subject, file))
        || after.kind() == ResolutionKind::NotALibrary;
    match kind {
        _ if is_worse => false,
        ResolutionKind::Bundled => library.is_some_and(|file| is_stub(subject, file)),
        ResolutionKind::System | ResolutionKind::Driver | ResolutionKind::Dependency => false,
        _ => true,
    }
}
