//! A CMake build tree as `cmake --install` will write it. CMake links with the build's own folders and with
//! padding, and changes that as it installs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::distribution::Distribution;
use crate::read::elf::Kind;
use crate::read::input::cmake::{INSTALL_SCRIPT, InstallCommand, install_commands};
use crate::read::input::{Package, PackageKind};
use crate::read::scan::File;
use crate::support::{Skip, Unchecked, counted, file_name, grouped, normalise};

/// Keeps the installed files apart from those that stay in the tree.
const PREFIX: &str = "(prefix)";

impl Distribution {
    /// Gives the paths of the files whose search path is no longer the one on disk.
    pub fn install_by_cmake(&mut self, unchecked: &mut Unchecked) -> BTreeSet<String> {
        let commands = commands_of(&self.package);
        if commands.is_empty() {
            return BTreeSet::new();
        }
        let sources = sources(&self.package, &commands);
        let (mut places, mut changed) = (HashMap::new(), BTreeSet::new());
        for file in self.files.iter_mut().filter(|file| file.elf.kind.runs_on_host()) {
            let Some(installed) = sources.get(&file.path).and_then(|command| as_installed(file, command))
            else {
                continue;
            };
            if (&installed.elf.runpath, &installed.elf.rpath) != (&file.elf.runpath, &file.elf.rpath) {
                changed.insert(file.path.clone());
            }
            places.insert(file.path.clone(), installed.installed.clone());
            *file = Arc::new(installed);
        }
        if places.is_empty() {
            return changed;
        }
        move_entries(&mut self.package, &places, &sources);
        // A library may be copied from the tree by hand. A program that stays there is a test, or CMake's
        // own.
        let is_left = |file: &mut Arc<File>| {
            matches!(file.elf.kind, Kind::Executable | Kind::StaticExecutable)
                && !sources.contains_key(&file.path)
        };
        let left = self.files.extract_if(.., is_left).count();
        let reason = format!(
            "the build tree's own search paths: {} checked as `cmake --install` will write them, \
             without {} that it leaves out",
            counted(places.len(), "file"),
            counted(left, "program")
        );
        unchecked.skip(&self.package.name, None, Skip::BuildTree, reason);
        changed
    }
}

fn commands_of(package: &Package) -> Vec<InstallCommand> {
    let scripts = package
        .entries
        .iter()
        .filter(|entry| package.kind == PackageKind::Folder && file_name(&entry.path) == INSTALL_SCRIPT);
    let texts = scripts.filter_map(|entry| entry.read_metadata().ok());
    texts.flat_map(|bytes| install_commands(&String::from_utf8_lossy(&bytes))).collect()
}

/// By the path of a file or a link. The tree may have moved, so the member with the longest common end is
/// meant.
fn sources<'a>(package: &Package, commands: &'a [InstallCommand]) -> HashMap<String, &'a InstallCommand> {
    let paths =
        package.entries.iter().map(|entry| &entry.path).chain(package.symlinks.iter().map(|(link, _)| link));
    let by_name = grouped(paths.map(|path| (file_name(path), path)));
    let mut sources = HashMap::new();
    for (command, source) in
        commands.iter().flat_map(|command| command.sources.iter().map(move |source| (command, source)))
    {
        let common_end =
            |path: &&&String| path.rsplit('/').zip(source.rsplit('/')).take_while(|(a, b)| a == b).count();
        if let Some(path) =
            by_name.get(file_name(source)).and_then(|paths| paths.iter().max_by_key(common_end))
        {
            sources.entry((*path).clone()).or_insert(command);
        }
    }
    sources
}

fn place(command: &InstallCommand, path: &str) -> Option<String> {
    normalise(&format!("{PREFIX}/{}/{}", command.folder.as_ref()?, file_name(path)))
}

/// `None` where the file is not the one that the command was written for.
fn as_installed(file: &File, command: &InstallCommand) -> Option<File> {
    let mut installed =
        File { installed: place(command, &file.path).unwrap_or(file.installed.clone()), ..file.clone() };
    for list in [&mut installed.elf.runpath, &mut installed.elf.rpath] {
        if let Some((change, old)) = command.search_path.as_ref().zip(list.as_ref()) {
            *list = Some(change.apply(old)?).filter(|new| !new.is_empty());
        }
    }
    Some(installed)
}

/// What stays in the tree still finds each file where it was.
fn move_entries(
    package: &mut Package,
    places: &HashMap<String, String>,
    sources: &HashMap<String, &InstallCommand>,
) {
    let mut links = Vec::new();
    for (link, target) in &mut package.symlinks {
        if let Some(new) = places.get(target) {
            target.clone_from(new);
            links.extend(
                sources.get(link).and_then(|command| place(command, link)).map(|link| (link, new.clone())),
            );
        }
    }
    for entry in &mut package.entries {
        if let Some(new) = places.get(&entry.path).filter(|new| **new != entry.installed) {
            links.push((std::mem::replace(&mut entry.installed, new.clone()), new.clone()));
        }
    }
    package.symlinks.extend(links);
}
