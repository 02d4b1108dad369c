//! A model of the dynamic loader: what each DT_NEEDED reaches once the input is installed.

mod closure;
mod layout;
pub mod providers;
mod resolve;
pub mod search_path;

use std::collections::{BTreeSet, HashMap};

use crate::elf::Kind;
use crate::input::wheel::SITE_PACKAGES;
use crate::model::{Distribution, File};
use crate::scan::cuda::libraries::{self, Role};
use crate::support::library_name::LibraryName;
use crate::support::pattern::file_name;
use layout::{Layout, Node};
use providers::Dependency;
use resolve::{Found, Search};

#[derive(Clone, Copy, PartialEq)]
pub enum Libc {
    Glibc,
    Musl,
}

impl Libc {
    pub fn name(self) -> &'static str {
        match self {
            Self::Glibc => "glibc",
            Self::Musl => "musl",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Via {
    Rpath,
    Runpath,
    Inherited,
    EarlierLoad,
    Path,
}

#[derive(Clone)]
pub enum Reach {
    Bundled(usize, Via),
    System,
    Driver,
    Dependency(String),
    External,
    /// The input holds it, at this path.
    Unreachable(String),
    NotALibrary {
        path: String,
        what: String,
    },
    /// It reaches a member that could not be read.
    Unreadable,
    Unexplained,
}

impl Reach {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bundled(..) => "bundled",
            Self::System => "system",
            Self::Driver => "driver",
            Self::Dependency(_) => "dependency",
            Self::External => "external",
            Self::Unreachable(_) => "unreachable",
            Self::NotALibrary { .. } => "not-a-library",
            Self::Unreadable => "unreadable",
            Self::Unexplained => "unexplained",
        }
    }

    pub fn bundled(&self) -> Option<usize> {
        if let Self::Bundled(index, _) = self { Some(*index) } else { None }
    }

    /// The path of the member that the name reaches, or fails to.
    pub fn target<'a>(&'a self, facts: &'a Distribution) -> Option<&'a str> {
        match self {
            Self::Bundled(index, _) => Some(&facts.files[*index].path),
            Self::Unreachable(path) | Self::NotALibrary { path, .. } => Some(path),
            _ => None,
        }
    }

    /// How it was found, which package supplies it, or what is there instead.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Bundled(_, Via::Rpath) => Some("RPATH"),
            Self::Bundled(_, Via::Runpath) => Some("RUNPATH"),
            Self::Bundled(_, Via::Inherited) => Some("an inherited search path"),
            Self::Bundled(_, Via::EarlierLoad) => Some("an earlier load"),
            Self::Bundled(_, Via::Path) => Some("its own path"),
            Self::Dependency(text) | Self::NotALibrary { what: text, .. } => Some(text),
            _ => None,
        }
    }
}

pub struct Need<'a> {
    pub tag: &'static str,
    pub name: &'a str,
    pub reach: Reach,
}

/// The vectors run parallel to `Distribution::files`.
pub struct Links<'a> {
    pub facts: &'a Distribution,
    pub libc: Libc,
    pub dependencies: Vec<Dependency>,
    /// Whether a user would load the file directly: no other file loads it, or it is an extension.
    pub is_root: Vec<bool>,
    pub needs: Vec<Vec<Need<'a>>>,
    /// The majors of the shared runtimes that a file needs, itself or through bundled libraries.
    pub loaded_runtime_majors: Vec<BTreeSet<u32>>,
    by_soname: HashMap<&'a str, Vec<usize>>,
    layout: Layout<'a>,
}

fn needed_names(file: &File, libc: Libc) -> impl Iterator<Item = (&'static str, &str)> {
    let filters =
        file.elf.filters.iter().filter(move |_| libc == Libc::Glibc).map(|name| ("FILTER", name.as_str()));
    file.elf.needed.iter().map(|name| ("NEEDED", name.as_str())).chain(filters)
}

/// The tags decide. Without any, the files' own names for their C library do.
fn libc_of(facts: &Distribution) -> Libc {
    let wheel = &facts.package.wheel;
    let names = || facts.files.iter().flat_map(|file| file.elf.needed.iter().chain(&file.elf.interpreter));
    let is_musl =
        |name: &String| name == "libc.so" || name.contains("libc.musl-") || name.contains("ld-musl-");
    let looks_musl =
        wheel.glibc().is_none() && names().any(is_musl) && names().all(|name| name != "libc.so.6");
    if wheel.is_musl() || looks_musl { Libc::Musl } else { Libc::Glibc }
}

impl<'a> Links<'a> {
    /// `is_external` says whether the user vouches for a library that a file needs.
    pub fn resolve(facts: &'a Distribution, is_external: &dyn Fn(usize, &str) -> bool) -> Self {
        let libc = libc_of(facts);
        let Search { layout, is_root, found, .. } = Search::run(facts, libc);
        let mut by_soname = HashMap::<_, Vec<_>>::new();
        for (index, file) in facts.files.iter().enumerate() {
            if let Some(soname) = &file.elf.soname {
                by_soname.entry(soname.as_str()).or_default().push(index);
            }
        }
        let mut links = Self {
            facts,
            libc,
            dependencies: providers::dependencies(&facts.package.wheel),
            is_root,
            layout,
            needs: Vec::new(),
            loaded_runtime_majors: Vec::new(),
            by_soname,
        };
        let glibc = facts.package.wheel.glibc();
        let needs_of = |(index, file): (usize, &'a File)| {
            let results = found[index].iter().flatten();
            let need = |((tag, name), found): ((_, &'a str), &Found)| {
                let reach = match *found {
                    Found::Library(library, via) => Reach::Bundled(library, via),
                    Found::Unreadable => Reach::Unreadable,
                    Found::Refused(node) => links.not_a_library(node, file),
                    Found::Nothing(_) if providers::is_system_library(name, libc, glibc) => Reach::System,
                    Found::Nothing(passed_over) => (links.outside_provider(file, name))
                        .or_else(|| is_external(index, name).then_some(Reach::External))
                        .or_else(|| passed_over.map(|other| links.not_a_library(Node::Elf(other), file)))
                        .or_else(|| links.held_elsewhere(name).map(Reach::Unreachable))
                        .unwrap_or(Reach::Unexplained),
                };
                Need { tag, name, reach }
            };
            needed_names(file, libc).zip(results).map(need).collect()
        };
        links.needs = facts.files.iter().enumerate().map(needs_of).collect();
        links.loaded_runtime_majors = closure::loaded_runtime_majors(&links);
        links
    }

    pub fn with_soname(&self, soname: &str) -> &[usize] {
        self.by_soname.get(soname).map_or(&[], Vec::as_slice)
    }

    /// The folder of the input, if any, that one of a file's search paths leads to.
    pub fn folder_reached(&self, index: usize, entry: &str) -> Option<&'a str> {
        self.layout.folder(&resolve::expand(&self.facts.files[index], entry, self.libc)?)
    }

    pub fn depends_on_torch(&self) -> bool {
        self.supplier_of(&LibraryName::parse("libtorch.so")).is_some()
    }

    pub fn supplier_of(&self, library: &LibraryName) -> Option<&str> {
        self.dependencies
            .iter()
            .find(|dependency| dependency.supplies(library))
            .map(|dependency| &*dependency.name)
    }

    fn outside_provider(&self, file: &File, name: &str) -> Option<Reach> {
        let library = LibraryName::parse(name);
        let is_path = name.contains('/');
        if !is_path && !library.hashed && libraries::role_of(&library) == Some(Role::Driver) {
            return Some(Reach::Driver);
        }
        if !is_path && library.stem.starts_with("libpython3") {
            return Some(Reach::Dependency("python".into()));
        }
        // A search path into a dependency's folder is evidence where no table lists the library or the dependency.
        let entries = search_path::entries(&file.elf, self.libc).filter(|entry| entry.searched && !is_path);
        let is_known = (libraries::by_stem(library.stem).is_some() && !library.hashed)
            || self.held_elsewhere(name).is_some();
        let paths = entries.map(|entry| entry.text()).chain([name]).filter(|_| is_path || !is_known);
        let by_folder = paths.filter_map(|path| self.in_site_packages(file, path)).find_map(|path| {
            let top = path.split('/').find(|folder| *folder != "nvidia")?;
            self.dependencies
                .iter()
                .find(|dependency| dependency.is_called(top) && (is_path || !dependency.is_listed()))
                .map(|dependency| &*dependency.name)
        });
        self.supplier_of(&library)
            .filter(|_| !is_path)
            .or(by_folder)
            .map(|name| Reach::Dependency(name.into()))
    }

    /// Where a path from `$ORIGIN` leads within site-packages, whether or not the input has that folder.
    fn in_site_packages(&self, file: &File, path: &str) -> Option<String> {
        let path = layout::normalise(&resolve::expand(file, path, self.libc)?)?;
        Some(path.strip_prefix(SITE_PACKAGES)?.strip_prefix('/')?.into())
    }

    /// The folders in site-packages that search paths lead to, and that the input does not have.
    pub fn neighbour_folders(&self) -> BTreeSet<String> {
        let folders = self.facts.files.iter().enumerate().flat_map(|(index, file)| {
            let entries = search_path::entries(&file.elf, self.libc).map(|entry| entry.text());
            let outside = entries.filter(move |entry| self.folder_reached(index, entry).is_none());
            outside.filter_map(|entry| self.in_site_packages(file, entry))
        });
        folders.collect()
    }

    fn held_elsewhere(&self, name: &str) -> Option<String> {
        let by_file_name = self.layout.named(file_name(name)).first().map(|(_, node)| *node);
        let node = by_file_name.or_else(|| self.with_soname(name).first().map(|&index| Node::Elf(index)))?;
        self.path_of(node)
    }

    fn path_of(&self, node: Node) -> Option<String> {
        match node {
            Node::Elf(index) => Some(self.facts.files[index].path.clone()),
            Node::Other(path, _) => {
                Some(path.trim_start_matches(SITE_PACKAGES).trim_start_matches('/').into())
            }
            Node::Unreadable => None,
        }
    }

    fn not_a_library(&self, node: Node, requester: &File) -> Reach {
        let what = match node {
            Node::Elf(index) => match &self.facts.files[index].elf {
                elf if elf.machine != requester.elf.machine => format!("a file for {}", elf.machine),
                elf if elf.kind == Kind::Object => "an object file".into(),
                elf if elf.kind == Kind::DebugInfo => "a file of debug information".into(),
                elf if elf.kind.runs_on_host() => "an executable".into(),
                _ => "an ELF file that cannot be loaded".into(),
            },
            Node::Other(_, what) => what.into(),
            Node::Unreadable => return Reach::Unreadable,
        };
        Reach::NotALibrary { path: self.path_of(node).unwrap_or_default(), what }
    }
}
