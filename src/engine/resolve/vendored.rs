//! A wheel's own copies of the core libraries of a framework such as PyTorch.

use std::collections::BTreeMap;

use super::view::DistView;
use crate::engine::provider::{named, owner_of_core_library};
use crate::read::elf::Kind;
use crate::read::input::data_scheme;
use crate::read::model::{File, FileId};
use crate::read::package_data::Supplier;
use crate::support::stem_of;

pub struct Vendored<'a> {
    subject: DistView<'a>,
    framework: &'static Supplier,
    copies: Vec<FileId>,
}

/// The name of the framework that has a core library of this name.
pub fn framework_name(library: &str) -> Option<&'static str> {
    owner_of_core_library(stem_of(library)).map(Supplier::name)
}

/// The options that keep auditwheel from copying in a framework's libraries.
pub fn exclude_options(framework: &str) -> Vec<String> {
    let core = named(framework).map_or(&[][..], |package| &package.core);
    let shortest =
        core.iter().filter(|stem| !core.iter().any(|other| other != *stem && stem.starts_with(other)));
    shortest.flat_map(|stem| ["--exclude".into(), format!("{stem}[._]*")]).collect()
}

/// The framework's own files are the originals, as are those of a build under another name in its folder.
fn copied_from(file: &File, project: Option<&str>) -> Option<&'static Supplier> {
    let framework = owner_of_core_library(stem_of(file.own_name()))?;
    let in_site_packages = data_scheme(&file.path).map_or(&*file.path, |(_, rest)| rest);
    let is_original = in_site_packages.split('/').next() == framework.module.as_deref()
        || project == Some(framework.name());
    (file.elf.kind == Kind::SharedLibrary && !is_original).then_some(framework)
}

impl<'a> DistView<'a> {
    pub fn vendored_frameworks(self) -> Vec<Vendored<'a>> {
        let project = self.package().metadata.project();
        let mut found = BTreeMap::new();
        for (id, framework) in
            self.files().filter_map(|(id, file)| Some((id, copied_from(file, project.as_deref())?)))
        {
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
        let loader = &self.subject.alone().loader;
        let is_copy = |file: FileId| self.copies.binary_search(&file).is_ok();
        let loads_a_copy = |root: &FileId| loader.scope(*root).iter().any(|member| is_copy(member.file));
        let mut users = loader.roots().filter(|root| !is_copy(*root)).filter(loads_a_copy).peekable();
        users.peek().is_some() && users.all(|root| loader.set[root].elf.kind != Kind::SharedLibrary)
    }
}
