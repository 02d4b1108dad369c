//! Whether a failure to load is the input's fault, or something that this machine lacks.

use super::stage::{Host, Stage};
use super::target::Target;
use crate::scan::cuda::libraries::{self, Role};
use crate::supply::Reach;
use crate::supply::is_torch_symbol;
use crate::support::library_name::LibraryName;

/// The library that the loader's words say it could not find.
pub fn missing_library(words: &str) -> Option<&str> {
    words.split_once(": cannot open shared object file")?.0.rsplit(' ').next()
}

/// What this machine lacks, and the way out. `None` when the fault is the input's.
pub fn excuse(words: &str, target: &Target, stage: &Stage) -> Option<String> {
    if let Some(name) = missing_library(words) {
        let mut needs = target.links.needs.iter().flatten().filter(|need| need.name == name);
        return match needs.next().map(|need| &need.reach) {
            Some(Reach::Dependency(package)) => Some(format!(
                "it needs {name}, from the dependency {package}; install that, or pass its folder to --library-path"
            )),
            Some(Reach::Unreachable(_) | Reach::NotALibrary { .. } | Reach::Bundled(..)) => None,
            Some(Reach::Unexplained) if name.contains('/') || LibraryName::parse(name).hashed => None,
            _ => Some(format!("it needs {name}, which was not supplied; pass its folder to --library-path")),
        };
    }
    if ["version `GLIBC", "version `CXXABI", "version `GCC_"].iter().any(|version| words.contains(version)) {
        return Some(format!(
            "this machine's system libraries are too old for it ({words}); probe on a newer one"
        ));
    }
    if words.contains("failed to map segment") {
        return Some(format!("{words}; set TMPDIR to a folder that allows execution"));
    }
    let symbol = words.split_once("undefined symbol: ")?.1.split([',', ' ']).next()?;
    if symbol.trim_start_matches('_').starts_with("Py") {
        return Some(format!("it needs {symbol} from Python; pass --python an interpreter that has it"));
    }
    let library = libraries::owner_of_symbol(symbol.as_bytes());
    let is_linked = library
        .is_some_and(|library| target.links.closure(target.index).stems.contains(library.stem.as_str()));
    let comes_with_torch = match stage.host {
        Host::Torch => false,
        Host::Absent if library.is_some() => !is_linked,
        _ => is_torch_symbol(symbol.as_bytes()),
    };
    if comes_with_torch && target.links.depends_on_torch(target.index) {
        return Some(format!(
            "it needs {symbol}, from the dependency torch; pass --python an interpreter that has it"
        ));
    }
    // The import was there when the library was linked, so the simulation is what is behind.
    let library = library.filter(|_| stage.is_simulated)?;
    let was_there =
        library.role == Role::Driver || (library.role == Role::Runtime && words.contains(", version "));
    (is_linked && was_there).then(|| {
        format!("the simulation lacks {symbol}; probe on a GPU, or pass a real runtime to --library-path")
    })
}
