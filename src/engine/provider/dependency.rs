//! The libraries that a declared dependency supplies, going by the package data.

use std::collections::BTreeSet;

use pep508_rs::pep440_rs::{Operator, Version};

use super::answer::{Answer, Provider};
use super::packages;
use super::torch::releases::ReleaseSet;
use crate::read::model::Variant;
use crate::read::package_data::{Api, Supplier, VersionBound};
use crate::read::requirements::{Requirement, Versions, series};
use crate::read::scan::Vendor;
use crate::support::LibraryName;

/// A requirement, with the listed packages that it installs.
#[derive(Clone)]
pub struct Dependency {
    pub requirement: Requirement,
    /// The name without its toolkit suffix.
    base: String,
    /// The CUDA versions that it admits. Empty for a build without CUDA.
    cuda: Versions,
    /// The major of ROCm, for a build that has ROCm's libraries.
    rocm: Option<u32>,
    installed: Vec<Installed>,
    /// Where its name is a placeholder that cannot be installed, the name to require instead.
    pub replacement: Option<String>,
}

/// A listed package that gets installed.
#[derive(Clone)]
struct Installed {
    package: &'static Supplier,
    cuda: Versions,
    /// The package's versions, which are known only where the requirement names the package.
    versions: Option<Versions>,
}

/// Whether every version that a requirement admits has a library.
pub enum VersionFit {
    Tight,
    Loose {
        admitted: String,
        tighter: String,
    },
    /// Another package chooses the version.
    Unknown,
}

/// What the name, the version and the build's label say about CUDA.
fn cuda_of(requirement: &Requirement, package: Option<&Supplier>, toolkit: Option<u32>) -> Versions {
    let mut cuda = match (toolkit, package.and_then(|package| package.since)) {
        (Some(major), _) => series(&[major]),
        (None, Some(since)) => Versions::higher_than(Version::new([u64::from(since)])),
        (None, None) => Versions::full(),
    };
    if package.is_some_and(|package| package.versioned_as_toolkit) {
        cuda = cuda.intersection(&requirement.versions);
    }
    let is_without_cuda = |label: &str| ["cpu", "rocm", "xpu"].iter().any(|start| label.starts_with(start));
    match requirement.local() {
        Some(label) if is_without_cuda(&label) => Versions::empty(),
        Some(label) => match packages::split_toolkit(&label) {
            (_, Some(major)) => cuda.intersection(&series(&[major])),
            (_, None) => cuda,
        },
        None => cuda,
    }
}

impl Dependency {
    pub fn new(requirement: Requirement) -> Self {
        let (base, toolkit) = packages::split_toolkit(&requirement.name);
        let package = packages::named(&base);
        let cuda = cuda_of(&requirement, package, toolkit);
        let is_placeholder =
            package.zip(toolkit).is_some_and(|(package, major)| package.has_plain_name(major));
        let mut installed = Vec::new();
        if let Some(package) = package.filter(|_| !is_placeholder) {
            let own = Installed { package, cuda: cuda.clone(), versions: Some(requirement.versions.clone()) };
            own.gather(&requirement, &mut installed);
        }
        let rocm = requirement.local().and_then(|label| Variant::of_label(&label).major(Vendor::Amd));
        Self { replacement: is_placeholder.then(|| base.clone()), requirement, base, cuda, rocm, installed }
    }

    /// Users install a wheel for ROCm beside their framework's build for ROCm, unless it pins another build.
    pub(super) fn of_wheel(mut self, wheel: &Variant) -> Self {
        if self.requirement.local().is_none() {
            self.rocm = wheel.major(Vendor::Amd);
        }
        self
    }

    pub fn name(&self) -> &str {
        &self.requirement.name
    }

    pub fn supplies(&self, library: &LibraryName) -> bool {
        let has_own_name = || self.is_called(library.stem) && is_shipped_for(library, &self.cuda);
        let is_described = || {
            self.replacement.is_some()
                || self.installed.iter().any(|each| each.package.has_stem(library.stem))
        };
        !library.hashed
            && (self.suppliers_of(library).next().is_some()
                || self.has_from_rocm(library)
                || (!is_described() && has_own_name()))
    }

    fn has_from_rocm(&self, library: &LibraryName) -> bool {
        self.rocm.is_some_and(|major| {
            let toolkits = Vendor::Amd.toolkits_of(library);
            Vendor::Amd.library(library.stem).is_some()
                && (toolkits.is_empty() || toolkits.contains(&major))
                && self.installed.iter().any(|each| each.package.has_rocm_builds)
        })
    }

    fn suppliers_of(&self, library: &LibraryName) -> impl Iterator<Item = &Installed> {
        self.installed.iter().filter(move |each| each.supplies(library))
    }

    /// Whether it installs the libraries of a framework.
    pub fn provides(&self, api: &Api) -> bool {
        self.supplies(&LibraryName::parse(api.libraries[0].as_str()))
    }

    pub fn installs(&self, package: &Supplier) -> bool {
        self.installed.iter().any(|each| std::ptr::eq(each.package, package))
    }

    /// Whether importing it loads the libraries that it supplies.
    pub fn loads_first(&self) -> bool {
        self.installed.iter().any(|each| each.package.loads_first)
    }

    /// The top-level modules of itself and of the listed packages that it installs.
    pub fn modules(&self) -> impl Iterator<Item = &str> {
        self.installed.iter().filter_map(|each| each.package.module.as_deref()).chain([self.name()])
    }

    /// The folders of site-packages where it may put a library, newest toolkit first.
    pub fn folders_of(&self, library: &LibraryName) -> Vec<String> {
        let mut folders = Vec::new();
        for each in self.suppliers_of(library) {
            let toolkits = packages::toolkits().iter().copied().rev();
            let fitting = toolkits
                .filter(|major| admits(&each.cuda, *major) && is_shipped_for(library, &series(&[*major])));
            // An installer takes the newest release that a requirement admits. Another package may pin any.
            let count = if each.versions.is_some() { 1 } else { usize::MAX };
            folders.extend(
                fitting
                    .flat_map(|major| each.package.folders(major, &each.releases()).into_iter().take(count)),
            );
        }
        folders.dedup();
        folders
    }

    /// Whether every admitted version has a library. `floor` is the oldest toolkit that has all the imports.
    pub fn fit(&self, library: &LibraryName, floor: Option<[u32; 2]>) -> VersionFit {
        let Some(own @ Installed { package, .. }) = self.installed.first() else {
            return VersionFit::Unknown;
        };
        let loose = |admitted, specifier: String| VersionFit::Loose {
            admitted,
            tighter: self.requirement.with_specifier(&specifier),
        };
        let only = |major: u32| format!(">={major},<{}", major + 1);
        if package.versioned_as_toolkit {
            let mut limits =
                self.suppliers_of(library).filter_map(|each| each.package.only_in.get(library.stem));
            if let Some(VersionBound(limit)) = limits.find(|limit| !self.cuda.subset_of(&limit.range())) {
                let side = if *limit.operator() == Operator::LessThan { "from" } else { "before" };
                let tighter = format!("{},{limit}", self.requirement.specifier());
                return loose(
                    format!("a version {side} {}", limit.version()),
                    tighter.trim_start_matches(',').into(),
                );
            }
            let majors = packages::toolkits().iter().copied().filter(|major| admits(&self.cuda, *major));
            let (having, lacking): (Vec<_>, Vec<_>) =
                majors.partition(|major| is_shipped_for(library, &series(&[*major])));
            let is_undercut = |[major, minor]: &[u32; 2]| {
                let earlier = Versions::strictly_lower_than(Version::new([*major, *minor].map(u64::from)));
                !self.cuda.is_disjoint(&earlier.intersection(&series(&[*major])))
            };
            return match (floor.filter(is_undercut), lacking.first(), having.last()) {
                (Some([major, minor]), ..) => loose(
                    format!("versions before {major}.{minor}"),
                    format!(">={major}.{minor},<{}", major + 1),
                ),
                (None, Some(lacking), Some(having)) => loose(format!("version {lacking}"), only(*having)),
                _ => VersionFit::Tight,
            };
        }
        let Some(wanted) = library.major().filter(|_| package.has_stem(library.stem)) else {
            return VersionFit::Unknown;
        };
        let mut others = package.majors.iter().map(|listed| listed.major).filter(|major| *major != wanted);
        match others.find(|major| own.admits_major(*major)) {
            Some(other) => loose(format!("version {other}"), only(wanted)),
            None => VersionFit::Tight,
        }
    }

    /// Whether the package data says what it supplies.
    pub fn is_listed(&self) -> bool {
        !self.installed.is_empty()
    }

    /// The CUDA majors that it admits, of those that have wheels. `None` where it says nothing about CUDA.
    pub fn toolkit_majors(&self) -> Option<Vec<u32>> {
        let admitted = packages::toolkits().iter().copied().filter(|major| admits(&self.cuda, *major));
        (self.cuda != Versions::full()).then(|| admitted.collect())
    }

    /// Whether a library stem or a folder is named after this package.
    pub fn is_called(&self, name: &str) -> bool {
        self.plain_names().contains(&plain(name))
    }

    pub(super) fn plain_names(&self) -> [String; 2] {
        [plain(&self.base), plain(self.name())]
    }

    /// Whether a folder of site-packages is named after some words of its name in a row.
    pub fn may_own(&self, folder: &str) -> bool {
        format!("-{}-", plain(self.name())).contains(&format!("-{}-", plain(folder)))
    }
}

impl Provider for Dependency {
    fn has_library(&self, name: &str) -> Answer {
        Answer::yes_if(self.supplies(&LibraryName::parse(name))).max(Answer::unknown_if(!self.is_listed()))
    }

    fn has_symbol(&self, name: &[u8]) -> Answer {
        Answer::unknown_if(
            packages::frameworks().any(|(_, api)| api.has_cxx_symbol(name) && self.provides(api)),
        )
    }
}

pub(super) fn plain(name: &str) -> String {
    let name = name.to_ascii_lowercase().replace(['_', '.'], "-");
    name.trim_start_matches("nvidia-").trim_start_matches("lib").trim_end_matches("-libs").into()
}

fn admits(versions: &Versions, major: u32) -> bool {
    !versions.is_disjoint(&series(&[major]))
}

fn is_shipped_for(library: &LibraryName, cuda: &Versions) -> bool {
    let toolkits = Vendor::Nvidia.toolkits_of(library);
    toolkits.is_empty() || toolkits.iter().any(|major| admits(cuda, *major))
}

/// What some admitted release requires of NVIDIA's. Another build of a release has the same packages for
/// another CUDA, so their versions and toolkits are left out.
fn brought_by_torch(asked: &Requirement) -> Vec<Requirement> {
    let admitted = ReleaseSet::admitted_by(asked).some().unwrap_or_else(ReleaseSet::all);
    let lines = admitted.iter().flat_map(|release| &release.requires);
    let names = BTreeSet::from_iter(lines.filter_map(|line| line.split(['=', '<', '>', '~']).next()));
    let plain = BTreeSet::from_iter(names.into_iter().map(|name| packages::split_toolkit(name).0));
    let (with_extras, others): (Vec<_>, Vec<_>) =
        plain.iter().filter_map(|name| Requirement::parse(name)).partition(|each| !each.extras.is_empty());
    others.into_iter().chain(Requirement::joined(with_extras)).collect()
}

impl Installed {
    /// Adds this package, and the packages that it installs in turn.
    fn gather(self, asked: &Requirement, installed: &mut Vec<Self>) {
        let package = self.package;
        let is_asked = |extra: &String| asked.extras.contains(extra) || asked.extras.contains("all");
        let extras = package.extras.iter().filter(|(extra, _)| is_asked(extra)).flat_map(|(_, names)| names);
        let later = package.later_extras.iter().filter(|later| {
            is_asked(&later.extra)
                && !asked.versions.is_disjoint(&Versions::higher_than(Version::new(later.from)))
        });
        let listed = package.brings.iter().chain(extras).chain(later.flat_map(|later| &later.brings));
        let mut brought = Vec::from_iter(listed.filter_map(|text| Requirement::parse(text)));
        if package.indexed {
            brought.extend(brought_by_torch(asked));
        }
        let cuda = self.cuda.clone();
        installed.push(self);
        for next in brought {
            let (base, toolkit) = packages::split_toolkit(&next.name);
            let cuda = toolkit.map_or(cuda.clone(), |major| cuda.intersection(&series(&[major])));
            let is_new = |package| {
                !installed.iter().any(|known| std::ptr::eq(known.package, package) && known.cuda == cuda)
            };
            if let Some(package) = packages::named(&base).filter(|package| is_new(*package)) {
                Self { package, cuda, versions: None }.gather(&next, installed);
            }
        }
    }

    /// The releases that may get installed.
    fn releases(&self) -> Versions {
        if self.package.versioned_as_toolkit {
            self.cuda.clone()
        } else {
            self.versions.clone().unwrap_or_else(Versions::full)
        }
    }

    fn supplies(&self, library: &LibraryName) -> bool {
        let needs_cuda = || self.package.cuda_only.iter().any(|only| only.matches(library.stem));
        // CUPTI's real file is numbered by year.
        let major = library.major().filter(|major| self.package.versioned_as_soname && *major < 2000);
        self.package.has_stem(library.stem)
            && self
                .package
                .only_in
                .get(library.stem)
                .is_none_or(|only| !only.range().is_disjoint(&self.releases()))
            && !(self.cuda.is_empty() && (self.package.cuda_only.is_empty() || needs_cuda()))
            && is_shipped_for(library, &self.cuda)
            && major.is_none_or(|major| self.admits_major(major))
    }

    fn admits_major(&self, major: u32) -> bool {
        let listed = self.package.majors.iter().find(|listed| listed.major == major);
        self.versions.as_ref().is_none_or(|versions| admits(versions, major))
            && listed.is_none_or(|listed| listed.toolkits.iter().any(|toolkit| admits(&self.cuda, *toolkit)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dependency(text: &str) -> Dependency {
        Dependency::new(Requirement::parse(text).unwrap())
    }

    #[test]
    fn a_dependency_supplies_what_its_specifier_admits() {
        for (requirement, supplied, other) in [
            ("torch (==2.8.0)", "libcudart.so.12", "libcudart-2ddabd41.so.12"),
            ("torch==2.8.0+cu128", "libcudart.so.12", "libcudart.so.13"),
            ("torch==2.8.0+cpu", "libtorch_cpu.so", "libcudart.so.13"),
            ("torch==2.8.0+cpu", "libc10.so", "libc10_cuda.so"),
            ("torch==2.8.0+rocm6.4", "libc10_hip.so", "libcudnn.so.9"),
            ("torch==2.11.0+rocm7.1", "libamdhip64.so.7", "libamdhip64.so.6"),
            ("torchvision==0.23.0+rocm6.4", "libhipblas.so.2", "libhipblas.so.3"),
            ("torch==2.11.0", "libcudart.so.13", "libamdhip64.so.7"),
            ("torchvision==0.23.0+cu128", "libtorch_cuda.so", "libcublas.so.13"),
            ("nvidia-cuda-runtime-cu12", "libcudart.so.12", "libcudart.so.13"),
            ("nvidia_cuda_runtime", "libcudart.so.13", "libcudart.so.12"),
            ("nvidia-cusolver-cu12", "libcublas.so.12", "libcudart.so.12"),
            ("nvidia-cudnn-cu12>=9", "libcudnn.so.9", "libcudnn.so.8"),
            ("nvidia-cudnn-cu12<9", "libcudnn_ops_infer.so.8", "libcudnn_ops.so.9"),
            ("nvidia-cudnn-cu13", "libcudnn.so.9", "libcudnn.so.8"),
            ("nvidia-cufile==1.15.1.6", "libcufile.so.0", "libcufft.so.12"),
            ("cuda-toolkit[cudart]>=12,<13", "libcudart.so.12", "libcudart.so.13"),
            ("cuda-toolkit[cufft]==13.0.2", "libcufft.so.12", "libcufft.so.11"),
            ("cuda-toolkit[cufft]", "libcufft.so.11", "libcublas.so.12"),
            ("cuda-toolkit[curand]==13.5.*", "libcudart.so.13", "libnvrtc.so.13"),
            ("cuda-toolkit[cublas]==13.5.*", "libnvrtc.so.13", "libcudart.so.13"),
            ("cuda-toolkit[cublas]==13.0.*", "libcublasLt.so.13", "libnvrtc.so.13"),
            ("jax[cuda12]", "libcufft.so.11", "libcudart.so.13"),
            ("jax[cuda13]", "libcudart.so.13", "libcurand.so.10"),
            ("tensorflow-cpu", "libtensorflow_framework.so.2", "libcudnn.so.9"),
            ("tensorflow[and-cuda]", "libcudnn.so.9", "libtorch.so"),
            ("tensorrt-cu12-libs==10.*", "libnvinfer.so.10", "libnvinfer.so.8"),
            ("nvidia-nvtx-cu12>=12.9", "libnvtx3interop.so.1", "libnvToolsExt.so.1"),
            ("cuda-toolkit[nvtx]==12.8.*", "libnvToolsExt.so.1", "libnvtx3interop.so.1"),
            ("torch==2.7.0", "libshm.so", "libgomp.so.1"),
            ("librmm-cu12==25.*", "librmm.so", "libcudf.so"),
        ] {
            let supplies = |name| dependency(requirement).supplies(&LibraryName::parse(name));
            assert!(supplies(supplied) && !supplies(other), "{requirement}");
        }
    }

    #[test]
    fn a_similar_name_supplies_nothing() {
        for (requirement, library) in [
            ("tensorflow-metadata", "libtensorflow_framework.so.2"),
            ("tensorrt-cu12-bindings", "libnvinfer.so.10"),
            ("nvidia-cublas-cu13", "libcublas.so.13"),
            ("jax[cuda12-local]", "libcudart.so.12"),
        ] {
            assert!(!dependency(requirement).supplies(&LibraryName::parse(library)), "{requirement}");
        }
    }

    #[test]
    fn a_requirement_is_loose_where_it_admits_a_release_without_the_library() {
        let tighter = |text, library| match dependency(text).fit(&LibraryName::parse(library), None) {
            VersionFit::Loose { tighter, .. } => Some(tighter),
            _ => None,
        };
        assert_eq!(
            tighter("nvidia-nvtx-cu12>=12.1", "libnvToolsExt.so.1").unwrap(),
            "nvidia-nvtx-cu12>=12.1,<12.9"
        );
        assert_eq!(tighter("nvidia-nvtx-cu12", "libnvtx3interop.so.1").unwrap(), "nvidia-nvtx-cu12>=12.9");
        assert_eq!(tighter("nvidia-nvtx-cu12>=12.1,<12.9", "libnvToolsExt.so.1"), None);
    }

    #[test]
    fn a_folder_has_whole_words_of_the_name() {
        assert!(dependency("z3-solver").may_own("z3") && dependency("apache-tvm-ffi").may_own("tvm_ffi"));
        assert!(!dependency("z3-solver").may_own("z") && !dependency("pytorch-lightning").may_own("torch"));
    }
}
