//! Finds modules and libraries in a set, as Python's path finder would once the set is installed.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::steps::{Broken, Damage, Loadable};
use crate::read::input::environment::Python;
use crate::read::input::{Entry, MismatchKind, SITE_PACKAGES, TargetSystem, location};
use crate::read::model::module::{imports_suffix, split_name};
use crate::read::model::{DistributionId, File, FileId, Set};
use crate::support::{file_name, folder_of, may_be_library};

/// The Python that will import the set.
pub struct Interpreter<'a> {
    /// `None` where the release is not known.
    pub python: Option<Python>,
    /// `sys.path` without the standard library, as installed paths.
    pub search_path: Vec<String>,
    /// Those of `search_path` that `site` knows as site folders.
    pub sites: Vec<String>,
    /// `None` for wheels.
    pub system: Option<&'a TargetSystem>,
    /// A `.pth` file runs code or adds an archive, and so may provide any module.
    pub has_import_hooks: bool,
    /// The interpreter is known to run on glibc.
    pub has_glibc: bool,
    /// Whether `ctypes.util.find_library` finds a stem, and under which name.
    pub find_library: &'a (dyn Fn(&str) -> FoundLibrary + Sync),
}

pub enum FoundLibrary {
    Named(String),
    Unknown,
    Nothing,
}

impl Interpreter<'_> {
    pub fn for_wheels() -> Self {
        Self {
            python: None,
            search_path: vec![SITE_PACKAGES.into()],
            sites: vec![SITE_PACKAGES.into()],
            system: None,
            has_import_hooks: false,
            has_glibc: false,
            find_library: &|_| FoundLibrary::Unknown,
        }
    }

    /// Whether it takes an extension module with this tag, such as `abi3`.
    pub fn imports_tag(&self, tag: &str) -> bool {
        let is_for_other_libc = self.has_glibc && tag.ends_with("-musl");
        match self.python {
            Some(python) => imports_suffix(&python.tag(), tag) && !is_for_other_libc,
            None => tag.matches('-').count() < 2 || tag.contains("linux"),
        }
    }

    /// The name by which a file is imported, if the search path leads to it.
    pub fn module_name(&self, installed: &str) -> Option<String> {
        let (place, _) = module_name(installed)?;
        let place = place.strip_suffix("/__init__").unwrap_or(place);
        let names =
            self.search_path.iter().filter_map(|folder| place.strip_prefix(folder)?.strip_prefix('/'));
        let shortest = names.min_by_key(|name| name.len())?;
        (!shortest.contains('.')).then(|| shortest.replace('/', "."))
    }

    fn is_on_disk(&self, installed: &str) -> bool {
        self.system.is_some_and(|system| system.files.exists(&location(installed)))
    }

    /// Whether some folder holds something for a module, also in a form that is not read.
    pub fn is_in(&self, folders: &[impl AsRef<str>], module: &str) -> bool {
        let places = folders.iter().map(|folder| format!("{}/{}", folder.as_ref(), module.replace('.', "/")));
        places
            .flat_map(|place| ["", ".py", ".pyc", ".so"].map(|suffix| format!("{place}{suffix}")))
            .any(|path| self.is_on_disk(&path))
    }
}

/// What lies at an installed path.
#[derive(Clone, Copy)]
enum ModuleMember<'a> {
    Source(&'a Entry),
    Elf(FileId),
    Bytecode,
    Unreadable,
    Gone,
    CutShort,
    NotElf(&'static str),
}

#[derive(Clone, Copy)]
pub struct InstalledFile<'a> {
    pub owner: DistributionId,
    pub path: &'a str,
    pub installed: &'a str,
    content: ModuleMember<'a>,
}

pub enum FoundModule<'a> {
    /// `folders` is a package's `__path__`. `tag` is set where the member is for another Python.
    Module {
        member: InstalledFile<'a>,
        folders: Vec<String>,
        tag: Option<&'a str>,
    },
    Namespace {
        folders: Vec<String>,
        lost_init: Option<InstalledFile<'a>>,
    },
    Nothing,
}

pub struct Finder<'a> {
    pub interpreter: &'a Interpreter<'a>,
    /// By installed path without the suffix.
    modules: HashMap<&'a str, Vec<InstalledFile<'a>>>,
    libraries: HashMap<&'a str, InstalledFile<'a>>,
    folders: HashSet<&'a str>,
    /// The last part of each extension module's name.
    extension_names: HashSet<&'a str>,
    holders: OnceLock<HashMap<Box<str>, HashSet<DistributionId>>>,
}

impl<'a> InstalledFile<'a> {
    pub fn source(self) -> Option<&'a Entry> {
        if let ModuleMember::Source(entry) = self.content { Some(entry) } else { None }
    }

    pub fn is_bytecode(self) -> bool {
        matches!(self.content, ModuleMember::Bytecode)
    }

    pub fn is_gone(self) -> bool {
        matches!(self.content, ModuleMember::Gone)
    }

    pub fn broken(self, damage: Damage) -> Broken {
        Broken { owner: self.owner, path: self.path.into(), damage }
    }

    /// `None` for a source, and for a file that could not be read.
    pub fn target(self) -> Option<Loadable> {
        Some(Loadable::Broken(self.broken(match self.content {
            ModuleMember::Source(_) | ModuleMember::Bytecode | ModuleMember::Unreadable => return None,
            ModuleMember::Elf(file) => return Some(Loadable::File(file)),
            ModuleMember::Gone => Damage::Gone,
            ModuleMember::CutShort => Damage::CutShort,
            ModuleMember::NotElf(what) => Damage::NotElf(what),
        })))
    }
}

/// A distribution's Python files and libraries, with those that it records and has lost.
pub fn members(set: &Set, owner: DistributionId) -> Vec<InstalledFile<'_>> {
    let (distribution, package) = (&set[owner], &set[owner].package);
    let mut contents: HashMap<_, _> =
        set.files_of(owner).map(|file| (&set[file].installed, ModuleMember::Elf(file))).collect();
    contents.extend(
        distribution.non_elf.iter().map(|(installed, what)| (installed, ModuleMember::NotElf(what.into()))),
    );
    contents.extend(distribution.cut_short().map(|mismatch| (&mismatch.installed, ModuleMember::CutShort)));
    let content = |installed| contents.get(installed).copied().unwrap_or(ModuleMember::Unreadable);
    let present = package.entries.iter().filter_map(|entry| {
        let content = match &entry.path {
            path if path.ends_with(".py") => ModuleMember::Source(entry),
            path if path.ends_with(".pyc") && !path.contains("__pycache__/") => ModuleMember::Bytecode,
            path if may_be_library(path) => content(&entry.installed),
            _ => return None,
        };
        Some((&entry.path, &entry.installed, content))
    });
    let links = package.symlinks.iter().chain(&package.aliases);
    let links = links.map(|(link, target)| (link, link, content(target)));
    let gone = package
        .mismatches
        .iter()
        .filter(|each| each.kind == MismatchKind::Deleted)
        .map(|each| (&each.path, &each.installed, ModuleMember::Gone));
    gone.chain(present)
        .chain(links)
        .map(|(path, installed, content)| InstalledFile { owner, path, installed, content })
        .collect()
}

/// The installed path without its suffix, and an extension module's tag.
pub fn module_name(installed: &str) -> Option<(&str, &str)> {
    let untagged = || Some(([".py", ".pyc", ".so"].iter().find_map(|end| installed.strip_suffix(end))?, ""));
    split_name(installed).or_else(untagged)
}

impl<'a> Finder<'a> {
    pub fn new(set: &'a Set, interpreter: &'a Interpreter<'a>) -> Self {
        let (modules, libraries, folders, extension_names, holders) = Default::default();
        let mut finder = Self { interpreter, modules, libraries, folders, extension_names, holders };
        for member in set.distributions().flat_map(|(id, _)| members(set, id)) {
            if let Some((name, _)) = module_name(member.installed) {
                finder.modules.entry(name).or_default().push(member);
            }
            if may_be_library(member.installed) {
                finder.libraries.insert(member.installed, member);
                finder
                    .extension_names
                    .extend(module_name(member.installed).map(|(place, _)| file_name(place)));
            }
            let mut folder = folder_of(member.installed);
            while !member.is_gone() && finder.folders.insert(folder) {
                folder = folder_of(folder);
            }
        }
        finder
    }

    /// Looks for the last part of a module's name in the folders of its package, or of the search path.
    pub fn find(&self, name: &str, folders: &[String]) -> FoundModule<'a> {
        let (mut portions, mut unusable, mut lost_init) = (Vec::new(), None, None);
        for place in folders.iter().map(|folder| format!("{folder}/{name}")) {
            let package = self.module_at(&format!("{place}/__init__"));
            let choices = [(package, vec![place.clone()]), (self.module_at(&place), Vec::new())];
            for ((member, tag), folders) in
                choices.into_iter().filter_map(|(found, folders)| Some((found?, folders)))
            {
                if !member.is_gone() && tag.is_none() {
                    return FoundModule::Module { member, folders, tag };
                }
                lost_init =
                    lost_init.or(Some(member).filter(|member| member.is_gone() && !folders.is_empty()));
                unusable.get_or_insert(FoundModule::Module { member, folders, tag });
            }
            if self.folders.contains(&*place) || (package.is_some() && self.interpreter.is_on_disk(&place)) {
                portions.push(place);
            }
        }
        match portions.is_empty() {
            true => unusable.unwrap_or(FoundModule::Nothing),
            false => FoundModule::Namespace { folders: portions, lost_init },
        }
    }

    /// The member that Python takes for a path without its suffix, or else the one that it should have.
    pub fn module_at(&self, place: &str) -> Option<(InstalledFile<'a>, Option<&'a str>)> {
        let with_other_tag = |member: &InstalledFile<'a>| {
            let tag = module_name(member.installed).map_or("", |(_, tag)| tag);
            (*member, (!self.interpreter.imports_tag(tag)).then_some(tag))
        };
        // A later distribution overwrites an earlier one, and a longer suffix is tried first.
        let order = |(member, tag): &(InstalledFile, Option<&str>)| {
            (
                !member.is_gone() && tag.is_none(),
                tag.is_none(),
                !member.is_bytecode(),
                member.source().is_none(),
                member.installed.len(),
            )
        };
        self.modules.get(place)?.iter().map(with_other_tag).max_by_key(order)
    }

    /// The other extension modules that one imports as it starts, as far as its bytes show them. `folders_of`
    /// gives the `__path__` of a package that is imported already.
    pub fn imported_by<'f>(
        &self,
        file: &File,
        folders_of: impl Fn(&str) -> Option<&'f [String]>,
    ) -> BTreeSet<String> {
        file.cimports(&|name| {
            let is_extension = || {
                let known = name
                    .rmatch_indices('.')
                    .find_map(|(dot, _)| Some((folders_of(&name[..dot])?, &name[dot + 1..])));
                let (folders, rest) = known.unwrap_or((&self.interpreter.search_path, name));
                let mut found = folders
                    .iter()
                    .filter_map(|folder| self.module_at(&format!("{folder}/{}", rest.replace('.', "/"))));
                found.any(|(member, _)| may_be_library(member.installed))
            };
            name.rsplit('.').next().is_some_and(|last| self.extension_names.contains(last)) && is_extension()
        })
    }

    pub fn library(&self, installed: &str) -> Option<InstalledFile<'a>> {
        self.libraries.get(installed).copied()
    }

    /// The libraries whose paths from the search path match, in the order of those paths.
    pub fn libraries(&self, matches: impl Fn(&str) -> bool) -> Vec<InstalledFile<'a>> {
        let is_wanted = |member: &InstalledFile| {
            let mut paths = self
                .interpreter
                .search_path
                .iter()
                .filter_map(|folder| member.installed.strip_prefix(folder)?.strip_prefix('/'));
            paths.any(&matches)
        };
        let mut found = Vec::from_iter(self.libraries.values().copied().filter(is_wanted));
        found.sort_by_key(|member| member.installed);
        found
    }

    /// The distributions that have a module of this name in a folder that is no package, as a vendored copy
    /// is.
    pub fn holders_of(&self, name: &str) -> HashSet<DistributionId> {
        let is_outermost =
            |place: &str| !self.modules.contains_key(&*format!("{}/__init__", folder_of(place)));
        self.holders
            .get_or_init(|| {
                let mut holders = HashMap::<_, HashSet<_>>::default();
                for (place, members) in &self.modules {
                    // A namespace package shows only as the folder of another module.
                    let place = place.strip_suffix("/__init__").unwrap_or(place);
                    for place in [place, folder_of(place)].into_iter().filter(|place| is_outermost(place)) {
                        let owners = members.iter().map(|member| member.owner);
                        holders.entry(file_name(place).into()).or_default().extend(owners);
                    }
                }
                holders
            })
            .get(name)
            .cloned()
            .unwrap_or_default()
    }
}
