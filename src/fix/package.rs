//! FixedFiles one wheel, or the loose files of one folder, into a scratch folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rayon::iter::{IntoParallelRefIterator, ParallelIterator};

use super::content::{EditedBytes, copy};
use super::fingerprint::Fingerprint;
use super::member::{Compressed, compress};
use super::wheel;
use crate::engine::resolve::DistView;
use crate::fix::choice::{Edit, chosen_linkages, edits_offered};
use crate::lint::config::Config;
use crate::lint::{LinkageChange, resolve};
use crate::read::elf::Linkage;
use crate::read::input::{Entry, Package, Packages};
use crate::read::model::{Distribution, FileId, Fix};
use crate::support::{ErrorKind, Limits, ReadResult, Unchecked};

#[derive(Default)]
pub struct FixedFiles {
    /// For a file of the input, the scratch file that replaces it.
    pub replacements: HashMap<PathBuf, PathBuf>,
    pub changes: Vec<LinkageChange>,
    /// Why some file was not given its fix.
    pub notices: Vec<String>,
}

struct EditedFile {
    fingerprint: Fingerprint,
    /// For a member. A loose file lies whole at its scratch path.
    compressed: Option<Compressed>,
}

impl FixedFiles {
    /// `input` is the path that led to the distribution, and `scratch` a folder for it alone.
    pub fn add(
        &mut self,
        distribution: Distribution,
        input: &Path,
        with_unsafe: bool,
        scratch: &Path,
        config: &Config,
    ) -> ReadResult<()> {
        let graph = resolve(distribution, config);
        let subject = graph.input();
        let distribution = subject.distribution();
        if let Some(reason) = out_of_reach(&distribution.package, input)? {
            let (name, offered) = (&distribution.package.name, edits_offered(subject, config));
            self.notices.extend(offered.first().map(|_| format!("{name} was left as it is: {reason}")));
            return Ok(());
        }
        let mut failures = BTreeMap::<FileId, u8>::new();
        // A file that cannot be edited loses the fixes that need room, and then all fixes. The choice is made
        // again each time, since another fix may have been safe only together with a lost one.
        let (linkages, edited) = loop {
            let is_possible = |(fix, file): &Edit| {
                failures.get(file).is_none_or(|count| *count == 1 && matches!(fix, Fix::DropEntry(_)))
            };
            let (linkages, mut edited) =
                (chosen_linkages(subject, &is_possible, with_unsafe, config), Vec::new());
            for (file, result) in
                linkages.keys().zip(edit_all(subject, &linkages, input, scratch, &config.limits))
            {
                match result {
                    Ok(done) => edited.push(done),
                    Err(error) if error.kind == ErrorKind::Io => return Err(error),
                    Err(error) => {
                        let (name, path) = (&distribution.package.name, &subject.set()[*file].path);
                        let is_first =
                            *failures.entry(*file).and_modify(|count| *count += 1).or_insert(1) == 1;
                        self.notices.extend(
                            is_first.then(|| format!("{name}: {path} was not given every fix: {error}")),
                        );
                    }
                }
            }
            if edited.len() == linkages.len() {
                break (linkages, edited);
            }
        };
        self.keep(subject, &linkages, edited, scratch, &config.limits)?;

        self.changes
            .extend(linkages.iter().flat_map(|(file, after)| LinkageChange::of(subject, *file, after)));
        Ok(())
    }

    fn keep(
        &mut self,
        subject: DistView,
        linkages: &BTreeMap<FileId, Linkage>,
        edited: Vec<EditedFile>,
        scratch: &Path,
        limits: &Limits,
    ) -> ReadResult<()> {
        let (package, mut members, mut fingerprints) = (subject.package(), Vec::new(), HashMap::new());
        for ((file, entry), EditedFile { fingerprint, compressed }) in
            linkages.keys().zip(entries_of(subject, linkages)).zip(edited)
        {
            self.replacements
                .extend(entry.disk_path().map(|path| (path.into(), scratch.join(file.index().to_string()))));
            members.extend(compressed.map(|member| (entry, member)));
            fingerprints.insert(&entry.path, fingerprint);
        }
        if !members.is_empty() {
            let output = scratch.join("copy.zip");
            wheel::write(package, members, &output)?;
            confirm_wheel(package, &fingerprints, &output, limits)?;
            self.replacements.insert(package.location.clone(), output);
        }
        Ok(())
    }
}

fn entries_of<'a>(subject: DistView<'a>, linkages: &BTreeMap<FileId, Linkage>) -> Vec<&'a Entry> {
    let by_path: HashMap<_, _> =
        subject.package().entries.iter().map(|entry| (&entry.installed, entry)).collect();
    linkages.keys().map(|file| by_path[&subject.set()[*file].installed]).collect()
}

const BEHIND_A_LINK: &str = "it lies outside the folder, behind a link";

/// The copy of a folder keeps its links, so a file behind a link belongs to the original too.
fn is_behind_a_link(path: &Path, root: &Path) -> ReadResult<bool> {
    let Ok(inner) = path.strip_prefix(root) else { return Ok(false) };
    Ok(path.canonicalize()? != root.canonicalize()?.join(inner))
}

/// Why a package cannot be replaced in the copy. A wheel that is itself a link can be.
fn out_of_reach(package: &Package, input: &Path) -> ReadResult<Option<&'static str>> {
    if package.is_inside_an_archive() {
        return Ok(Some("it lies in another archive; unpack that"));
    }
    let folder = package.location.parent().filter(|_| package.location != input);
    Ok(folder.map_or(Ok(false), |folder| is_behind_a_link(folder, input))?.then_some(BEHIND_A_LINK))
}

/// Each file's result lies in `scratch` under its number.
fn edit_all(
    subject: DistView,
    linkages: &BTreeMap<FileId, Linkage>,
    input: &Path,
    scratch: &Path,
    limits: &Limits,
) -> Vec<ReadResult<EditedFile>> {
    let changes = linkages.iter().map(|(file, after)| (*file, subject.set()[*file].elf.linkage(), after));
    let work = Vec::from_iter(changes.zip(entries_of(subject, linkages)));
    let edit_one = |((file, before, after), entry): &((FileId, Linkage, &Linkage), &Entry)| {
        if entry.disk_path().map_or(Ok(false), |path| is_behind_a_link(path, input))? {
            return Err(ErrorKind::Unsupported.because(BEHIND_A_LINK));
        }
        edit(entry, before, after, &scratch.join(file.index().to_string()), limits)
    };
    work.par_iter().map(edit_one).collect()
}

fn edit(
    entry: &Entry,
    before: &Linkage,
    after: &Linkage,
    scratch: &Path,
    limits: &Limits,
) -> ReadResult<EditedFile> {
    let original = entry.open()?;
    let fingerprint = Fingerprint::expected(&*original, after, limits)?;
    let content = EditedBytes::edited(original, before, after, limits, &scratch.with_extension("rebuilt"))?;
    fingerprint.confirm(content.source(), limits)?;
    let compressed = match entry.disk_path() {
        Some(_) => {
            copy(content.source(), 0..content.source().size(), &mut File::create(scratch)?).map(|()| None)?
        }
        None => Some(compress(&content, entry.deflated()?, scratch)?),
    };
    let _ = fs::remove_file(scratch.with_extension("rebuilt"));
    Ok(EditedFile { fingerprint, compressed })
}

/// Reads the written wheel back: it has the same members, and the edited ones inflate to what was meant.
fn confirm_wheel(
    original: &Package,
    edited: &HashMap<&String, Fingerprint>,
    copy: &Path,
    limits: &Limits,
) -> ReadResult<()> {
    let paths =
        |package: &Package| BTreeSet::from_iter(package.entries.iter().map(|entry| entry.path.clone()));
    let (mut packages, mut unchecked) = (Packages::under(copy, limits), Unchecked::default());
    let copy =
        std::iter::from_fn(|| packages.next(&mut unchecked)).find(|package| !package.is_inside_an_archive());
    let copy = copy
        .filter(|copy| paths(copy) == paths(original))
        .ok_or_else(|| ErrorKind::Corrupt.because("its copy has other members"))?;
    copy.entries.par_iter().try_for_each(|entry| {
        edited.get(&entry.path).map_or(Ok(()), |fingerprint| fingerprint.confirm(&*entry.open()?, limits))
    })
}
