//! In a conda prefix, a wheel's RUNPATH hides the interpreter's RPATH. The wheel then loads the system's copy
//! of a library, and each later import gets that copy too.

use itertools::Itertools;

use super::fault::{Fault, FaultKind};
use super::process::Process;
use crate::read::model::{DistributionId, FileId};

/// For the libraries that a distribution's import takes from the system, and that are too old for conda's
/// files.
pub fn system_copies(process: &Process, id: DistributionId) -> Vec<Fault> {
    let (all, set) = (process.context.environment, process.context.graph.set());
    let is_condas = |file: FileId| set.package_of(file).installation.conda.is_some();
    let fault = |user: FileId, library: FileId| {
        let name = set[library].own_name();
        let own_copy = all.copies(name).iter().copied().find(|&copy| is_condas(copy))?;
        let defines = |file: FileId, version: &String| set[file].elf.version_definitions.contains(version);
        let (victim, need) =
            set.files().filter(|(file, _)| is_condas(*file)).find_map(|(victim, file)| {
                let mut needs =
                    file.elf.version_needs.iter().filter(|need| need.library == name && !need.weak);
                Some((
                    victim,
                    needs
                        .find(|need| !defines(library, &need.version) && defines(own_copy, &need.version))?,
                ))
            })?;
        Some(Fault {
            files: [user].into(),
            names: [name.into()].into(),
            library: Some(library),
            holder: Some(set.owner(victim)),
            wanted: Some(need.version.clone()),
            preloader: Some(format!("ctypes.CDLL({:?})", format!("/{}", set[own_copy].installed))),
            ..Fault::new(FaultKind::SystemCopy, id)
        })
    };
    if all.conda_packages.is_empty() {
        return Vec::new();
    }
    let users = set.files_of(id).filter(|file| process.loaded.contains(file));
    let links = users.flat_map(|user| all.graph.libraries(user).map(move |library| (user, library)));
    let links = links.filter(|(_, library)| all.is_system_file(*library) && process.loaded.contains(library));
    links.unique_by(|(_, library)| *library).filter_map(|(user, library)| fault(user, library)).collect()
}
