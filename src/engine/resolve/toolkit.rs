//! Where a library that is not in the set would come from: which toolkit, and which of NVIDIA's wheels.

use std::collections::BTreeSet;

use super::graph::DependencyGraph;
use crate::engine::provider::packages;
use crate::read::model::FileId;
use crate::read::scan::Vendor;
use crate::read::scan::cuda::Version;
use crate::read::scan::cuda::libraries::{self, toolkits_of};
use crate::support::LibraryName;

impl DependencyGraph {
    /// The one CUDA major that a file shows, or else the one that all files do.
    pub fn toolkit(&self, file: FileId) -> Option<u32> {
        let only = |majors: BTreeSet<u32>| majors.first().copied().filter(|_| majors.len() == 1);
        let of_all = || only(self.set().files().flat_map(|(id, _)| self.toolkits_shown(id)).collect());
        self.toolkits[file]
            .get_or_init(|| only(self.toolkits_shown(file)))
            .or_else(|| *self.common_toolkit.get_or_init(of_all))
    }

    /// The CUDAs that a driver must support for a file: those of its runtimes, or else of its device code.
    pub fn toolkits_to_run(&self, file: FileId) -> BTreeSet<Version> {
        let mut versions =
            BTreeSet::from_iter(self.runtimes(file).iter().filter_map(|runtime| runtime.version));
        if versions.is_empty() {
            versions.extend(self.set()[file].device_code().and_then(|code| code.toolkits.last()));
        }
        versions
    }

    /// The majors of a vendor's toolkit that a file is built for: those of its runtimes, or else those that
    /// have all its libraries, or else those that built its kernels. Empty where the file does not tell.
    pub fn majors(&self, id: FileId, vendor: Vendor) -> BTreeSet<u32> {
        let (file, is_nvidia) = (&self.set()[id], vendor == Vendor::Nvidia);
        let of_runtimes = is_nvidia.then(|| self.runtime_majors(id));
        let names = file.elf.needed.iter().chain(&file.elf.soname);
        let named = names.map(|name| BTreeSet::from_iter(vendor.toolkits_of(&LibraryName::parse(name))));
        let of_libraries = named.filter(|majors| !majors.is_empty()).reduce(|a, b| &a & &b);
        let of_kernels = file.device_code().filter(|_| is_nvidia).map(|code| code.kernel_majors.clone());
        let mut told = [of_runtimes, of_libraries, of_kernels].into_iter().flatten();
        told.find(|all| !all.is_empty()).unwrap_or_default()
    }

    /// The newest major of the nvcc that built a file's kernels.
    pub fn kernel_major(&self, file: FileId) -> Option<u32> {
        self.set()[file].device_code()?.kernel_majors.last().copied()
    }

    /// Whether a needed library is of another CUDA than the expected one, or else than the file's kernels.
    pub fn is_of_other_toolkit(&self, file: FileId, name: &str, expected: Option<u32>) -> bool {
        let (own, meant) = (toolkits_of(name), expected.or_else(|| self.kernel_major(file)));
        !own.is_empty() && meant.is_some_and(|major| !own.contains(&major))
    }

    fn toolkits_shown(&self, file: FileId) -> BTreeSet<u32> {
        let named = self.needs[file].iter().map(|need| toolkits_of(&need.name));
        named.filter(|majors| majors.len() == 1).flatten().chain(self.runtime_majors(file)).collect()
    }

    /// NVIDIA's wheel for a needed name, and its folders in site-packages.
    pub fn nvidia_wheel(&self, file: FileId, name: &str) -> Option<(String, Vec<String>)> {
        let library = Some(LibraryName::parse(name))
            .filter(|library| !library.hashed && !library.version.is_empty())?;
        let toolkit = match toolkits_of(name)[..] {
            [only] => only,
            ref several => {
                self.toolkit(file).filter(|major| several.is_empty() || several.contains(major))?
            }
        };
        packages::holding(library.stem, toolkit)
    }

    /// NVIDIA's libraries name their symbol versions after themselves, which tells the number best.
    pub fn versioned_name(&self, file: FileId, stem: &str) -> Option<String> {
        libraries::by_stem(stem)?;
        let mut versions = self.set()[file].elf.version_needs.iter().map(|need| &need.version);
        let told =
            versions.find(|version| version.strip_prefix(stem).is_some_and(|rest| rest.starts_with(".so.")));
        told.cloned().or_else(|| libraries::versioned_name(stem, self.toolkit(file)))
    }
}
