//! What is wrong with the libraries that a running process has mapped.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;

use super::harness::Recogniser;
use super::running::{MappedFile, RunningProcess};
use crate::engine::neighbours::ResolvedEnv;
use crate::read::input::environment::Environment;
use crate::read::scan::cuda::libraries::{is_nvidias, is_runtime};
use crate::support::{LibraryName, file_name, is_library_path};

#[apply(choice)]
pub enum MappingKind {
    /// CUDA runtimes of several majors.
    Runtimes,
    Stub,
    /// The system's copy of a library that a package has too.
    SystemCopy,
    Replaced,
}

pub struct MappingFault {
    pub kind: MappingKind,
    pub paths: Vec<String>,
    /// For a system's copy, the package that has its own.
    pub holder: Option<String>,
}

pub fn mapping_faults(
    process: &RunningProcess,
    environment: &Environment,
    all: &ResolvedEnv,
) -> Vec<MappingFault> {
    let libraries = Vec::from_iter(process.mapped.iter().filter(|file| is_library_path(&file.path)));
    let own_folders = environment.own_folders();
    let is_own =
        |file: &MappedFile| own_folders.iter().any(|folder| Path::new(&file.path).starts_with(folder));
    let of_kind = |kind, files: Vec<&&MappedFile>| {
        let paths = Vec::from_iter(files.into_iter().map(|file| file.path.clone()));
        (!paths.is_empty()).then_some(MappingFault { kind, paths, holder: None })
    };

    let runtimes = Vec::from_iter(libraries.iter().filter(|file| is_runtime(&file.path)));
    let majors = runtimes.iter().filter_map(|file| LibraryName::parse(&file.path).major()).unique().count();
    let is_stub = |file: &&&MappedFile| {
        let files = &process.system.files;
        let real = files
            .canonicalize(file.path.as_ref())
            .ok()
            .filter(|_| !file.is_deleted && is_nvidias(&file.path));
        real.is_some_and(|real| Recogniser::default().is_stub(&files.on_host(&real)))
    };
    let is_replaced = |file: &&&MappedFile| file.is_deleted && (is_own(file) || is_nvidias(&file.path));
    let mut faults = Vec::from_iter(of_kind(MappingKind::Stub, libraries.iter().filter(is_stub).collect()));
    faults.extend(of_kind(MappingKind::Runtimes, runtimes).filter(|_| majors > 1));
    faults.extend(of_kind(MappingKind::Replaced, libraries.iter().filter(is_replaced).collect()));

    let mapped = HashSet::<_>::from_iter(libraries.iter().map(|file| file.path.trim_start_matches('/')));
    let set = all.set();
    for file in libraries.iter().filter(|file| !is_own(file)) {
        // The map has the real file, whose name may go on past the SONAME.
        let name = LibraryName::parse(&file.path);
        let soname =
            name.major().map_or(file_name(&file.path).into(), |major| format!("{}.so.{major}", name.stem));
        let copies = all.copies(&soname);
        let is_in_use =
            |id| is_nvidias(&soname) || set.files_of(id).any(|own| mapped.contains(&*set[own].installed));
        let holder = copies.iter().map(|&copy| set.owner(copy)).find(|&id| is_in_use(id));
        if let Some(id) =
            holder.filter(|_| copies.iter().all(|&copy| !mapped.contains(&*set[copy].installed)))
        {
            let holder = Some(set[id].package.label());
            faults.push(MappingFault {
                kind: MappingKind::SystemCopy,
                paths: vec![file.path.clone()],
                holder,
            });
        }
    }
    faults
}
