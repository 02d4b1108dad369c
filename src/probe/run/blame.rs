//! Whether a failure to load is the input's fault, or something that this machine lacks.

use walkdir::WalkDir;

use crate::engine::imports::WholeCode;
use crate::engine::provider::{is_python_symbol, torch};
use crate::engine::resolve::Transitive;
use crate::engine::resolve::{DependencyGraph, Need, Resolution};
use crate::probe::schedule::{Host, ProbedFile, Stage};
use crate::read::model::FileId;
use crate::read::scan::cuda::libraries::{self, Role};
use crate::support::{LibraryName, stem_of};

/// The library that the loader's error message names as missing.
pub fn missing_library(words: &str) -> Option<&str> {
    words.split_once(": cannot open shared object file")?.0.rsplit(' ').next()
}

/// The mangled symbol that the loader's error message names as undefined.
pub fn undefined_symbol(words: &str) -> Option<&str> {
    words.split_once("undefined symbol: ")?.1.split([',', ' ', ';']).next()
}

/// Where in site-packages a dependency's library lies, which the loader did not find. A plain library is
/// loaded here without its package, so there it is no fault if the package's code would have loaded that
/// first.
pub fn installed_out_of_reach(words: &str, target: &ProbedFile, stage: &Stage) -> Option<String> {
    const DEEPEST: usize = 5;
    let (name, graph) = (missing_library(words)?, target.subject.alone());
    let is_declared = |need: &Need| need.name == name && matches!(need.resolution, Resolution::Dependency(_));
    let is_preloaded = || WholeCode::of(graph, target.subject.id).may_load(|stem| stem == stem_of(name));
    if !graph.needs.iter().flatten().any(is_declared)
        || (!target.file().elf.is_python_extension && is_preloaded())
    {
        return None;
    }
    stage.sites.iter().find_map(|site| {
        let mut files = WalkDir::new(site).max_depth(DEEPEST).sort_by_file_name().into_iter().flatten();
        let found = files.find(|file| file.file_name() == name)?;
        Some(found.path().strip_prefix(site).ok()?.to_string_lossy().into())
    })
}

/// For a file that loads after PyTorch and not before. A name that a library of its own link should have had
/// is a fault, which PyTorch's copy only hides.
pub fn lacks_only_torch(words: &str, target: &ProbedFile) -> bool {
    let owner = undefined_symbol(words).and_then(|symbol| libraries::owner_of_symbol(symbol.as_bytes()));
    owner.is_none_or(|library| {
        !target.subject.alone().brings(target.id, Transitive::Stem(library.stem.as_str().into()))
    })
}

/// What this machine lacks, and how to supply it. `None` when the fault is the input's.
pub fn excuse(words: &str, graph: &DependencyGraph, file: FileId, stage: &Stage) -> Option<String> {
    if let Some(name) = missing_library(words) {
        let mut needs = graph.needs.iter().flatten().filter(|need| need.name == name);
        return match needs.next().map(|need| &need.resolution) {
            Some(Resolution::Dependency(package)) => Some(format!(
                "it needs {name}, from the dependency {package}; \
                 install that, or pass its folder to --library-path"
            )),
            Some(Resolution::Unreachable(_) | Resolution::NotALibrary { .. } | Resolution::Bundled(..)) => {
                None
            }
            Some(Resolution::Unexplained) if name.contains('/') || LibraryName::parse(name).hashed => None,
            _ => Some(format!("it needs {name}, which was not supplied; pass its folder to --library-path")),
        };
    }
    if ["version `GLIBC", "version `CXXABI", "version `GCC_"].iter().any(|version| words.contains(version)) {
        return Some(format!(
            "this machine's system libraries are too old for it ({words}); probe on a newer one"
        ));
    }
    if words.contains("failed to map segment") {
        return Some(format!("{words}; move it to a folder that allows execution"));
    }
    let symbol = undefined_symbol(words)?;
    if is_python_symbol(symbol.as_bytes()) {
        return Some(format!("it needs {symbol} from Python; pass --python an interpreter that has it"));
    }
    let library = libraries::owner_of_symbol(symbol.as_bytes());
    let is_linked =
        library.is_some_and(|library| graph.brings(file, Transitive::Stem(library.stem.as_str().into())));
    let comes_with_torch = match stage.host {
        Host::Torch => false,
        Host::Absent if library.is_some() => !is_linked,
        _ => torch::API.has_cxx_symbol(symbol.as_bytes()),
    };
    if comes_with_torch && torch::dependency(graph.dependencies_of(file)).is_some() {
        return Some(format!(
            "it needs {symbol}, from the dependency torch; pass --python an interpreter that has it"
        ));
    }
    // The real library had the symbol at link time, so only the simulation lacks it.
    let library = library.filter(|_| stage.is_simulated)?;
    let was_there =
        library.role == Role::Driver || (library.role == Role::Runtime && words.contains(", version "));
    (is_linked && was_there).then(|| {
        format!("the simulation lacks {symbol}; probe on a GPU, or pass a real runtime to --library-path")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::elf::{Elf, Kind};
    use crate::read::input::{self, Package};

    use crate::probe::record::StageName;
    use crate::read::model::{Distribution, File, Set};

    fn excuse_for(words: &str, needed: &str, requirement: &str, host: Host) -> Option<String> {
        let mut package = Package::empty("demo.whl", input::PackageKind::Wheel, "demo.whl".into());
        package.metadata.requirements.push(requirement.into());
        let elf = Elf { kind: Kind::SharedLibrary, needed: vec![needed.into()], ..Elf::default() };
        let mut distribution = Distribution::empty(package);
        distribution.files.push(File { elf, ..File::default() }.into());
        let graph = DependencyGraph::of_one(Set::of(distribution), std::rc::Rc::new(|_, _, _| false));
        let stage = Stage { is_simulated: true, ..Stage::new(StageName::Load, host, Vec::new()) };
        excuse(words, &graph, FileId::new(0), &stage)
    }

    #[test]
    fn a_missing_library_is_the_machines_lack_unless_only_the_wheel_could_hold_it() {
        let missing = |name: &str| {
            let words = format!("{name}: cannot open shared object file: No such file or directory");
            excuse_for(&words, name, "torch", Host::Absent)
        };
        assert!(missing("libc10.so").unwrap().contains("from the dependency torch"));
        assert!(missing("libmpi.so.40").unwrap().contains("which was not supplied"));
        assert_eq!(missing("libfoo-2ddabd41.so.1"), None);
        assert_eq!(missing("build/libfoo.so"), None);
    }

    #[test]
    fn an_undefined_symbol_is_the_inputs_fault_unless_its_owner_is_absent() {
        let c10 = "_ZN3c104cuda12device_countEv";
        for (symbol, needed, requirement, host, expected) in [
            ("forgotten", "libc.so.6", "torch", Host::Absent, None),
            ("_Py_NoneStruct", "libc.so.6", "numpy", Host::Absent, Some("from Python")),
            (c10, "libc.so.6", "torch", Host::Absent, Some("from the dependency torch")),
            (c10, "libc.so.6", "numpy", Host::Absent, None),
            (c10, "libc.so.6", "torch", Host::Torch, None),
            ("cuGraphLaunch", "libcuda.so.1", "numpy", Host::Absent, Some("the simulation lacks")),
            ("cuGraphLaunch", "libc.so.6", "numpy", Host::Absent, None),
            (
                "cudaNew, version libcudart.so.13",
                "libcudart.so.13",
                "numpy",
                Host::Absent,
                Some("simulation"),
            ),
            ("__cudaLaunchKernel", "libcudart.so.11.0", "numpy", Host::Absent, None),
        ] {
            let excuse =
                excuse_for(&format!("ext.so: undefined symbol: {symbol}"), needed, requirement, host);
            match expected {
                Some(words) => assert!(excuse.unwrap().contains(words), "{symbol}"),
                None => assert_eq!(excuse, None, "{symbol}"),
            }
        }
    }
}
