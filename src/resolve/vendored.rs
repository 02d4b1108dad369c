//! A wheel's own copies of the core libraries of a framework such as PyTorch.

use std::collections::BTreeMap;

use super::view::DistView;
use crate::elf::Kind;
use crate::input::wheel::SITE_PACKAGES;
use crate::model::{File, FileId};
use crate::provider::packages::{Package, named, owner_of_core_library};
use crate::support::library_name::LibraryName;

pub struct Vendored<'a> {
    subject: DistView<'a>,
    framework: &'static Package,
    copies: Vec<FileId>,
}

/// The name of the framework that has a core library of this name.
pub fn framework_name(library: &str) -> Option<&'static str> {
    owner_of_core_library(LibraryName::parse(library).stem).map(Package::name)
}

/// The options that keep auditwheel from copying in a framework's libraries.
pub fn exclude_options(framework: &str) -> Vec<String> {
    let core = named(framework).map_or(&[][..], |package| &package.core);
    let shortest =
        core.iter().filter(|stem| !core.iter().any(|other| other != *stem && stem.starts_with(other)));
    shortest.flat_map(|stem| ["--exclude".into(), format!("{stem}[._]*")]).collect()
}

/// A file in the framework's own folder is the original.
fn copied_from(file: &File) -> Option<&'static Package> {
    let framework =
        owner_of_core_library(LibraryName::parse(file.elf.soname.as_ref().unwrap_or(&file.path)).stem)?;
    let home = format!("{SITE_PACKAGES}/{}/", framework.module.as_ref()?);
    (file.elf.kind == Kind::SharedLibrary && !file.installed.starts_with(&home)).then_some(framework)
}

impl<'a> DistView<'a> {
    pub fn vendored_frameworks(self) -> Vec<Vendored<'a>> {
        let mut found = BTreeMap::new();
        for (id, framework) in self.files().filter_map(|(id, file)| Some((id, copied_from(file)?))) {
            let new = Vendored { subject: self, framework, copies: Vec::new() };
            found.entry(framework.name()).or_insert(new).copies.push(id);
        }
        found.into_values().collect()
    }
}

impl<'a> Vendored<'a> {
    pub fn name(&self) -> &'static str {
        self.framework.name()
    }

    pub fn paths(&self) -> impl ExactSizeIterator<Item = &'a str> {
        self.copies.iter().map(|&copy| self.subject.set()[copy].path.as_str())
    }

    /// The requirement that installs the framework, itself or through another package.
    pub fn requirement(&self) -> Option<String> {
        let installing = self.subject.dependencies().iter().filter(|each| each.installs(self.framework));
        installing.min_by_key(|each| each.name() != self.name()).map(|each| each.requirement.text())
    }

    pub fn is_imported(&self) -> bool {
        self.framework.module.as_ref().is_some_and(|module| self.subject.distribution().imports(module))
    }

    /// A program has a process of its own, which the installed framework never enters.
    pub fn is_only_for_programs(&self) -> bool {
        let loader = &self.subject.graph.loader;
        let is_copy = |file: FileId| self.copies.binary_search(&file).is_ok();
        let loads_a_copy = |root: &FileId| loader.scope(*root).iter().any(|member| is_copy(member.file));
        let mut users = loader.roots().filter(|root| !is_copy(*root)).filter(loads_a_copy).peekable();
        users.peek().is_some() && users.all(|root| loader.set[root].elf.kind != Kind::SharedLibrary)
    }
}
