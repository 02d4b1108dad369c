//! Why an environment's Python does not start, or does not see its packages.

use super::fault::{Fault, FaultKind};
use super::remedies::Remedy;
use super::system_packages;
use crate::engine::neighbours::ResolvedEnv;
use crate::engine::resolve::Resolution;
use crate::read::input::environment::{Environment, PythonDefect};
use crate::read::model::Stops;

pub fn interpreter_fault(all: &ResolvedEnv, environment: &Environment) -> Option<Fault> {
    let owner = all.machine?;
    let fault = |kind| Fault {
        stops: Stops::Import,
        path: environment.prefix.as_ref().map(|prefix| prefix.display().to_string()),
        wanted: environment.python().map(|python| python.to_string()),
        ..Fault::new(kind, owner)
    };
    Some(match &environment.defect {
        Some(PythonDefect::Gone) => fault(FaultKind::PythonGone),
        Some(PythonDefect::OtherRelease(python)) => {
            Fault { found: Some(python.to_string()), ..fault(FaultKind::PythonRelease) }
        }
        Some(PythonDefect::Closed { user, path }) => Fault {
            found: Some(user.clone()),
            path: Some(path.display().to_string()),
            ..fault(FaultKind::PythonClosed)
        },
        None => {
            let names = missing_libraries(all);
            let known = names.iter().filter(|name| system_packages::providing(name).is_some());
            Fault {
                remedies: known.cloned().map(Remedy::SystemLibrary).collect(),
                path: Some(
                    environment.interpreter.as_ref().filter(|_| !names.is_empty())?.display().to_string(),
                ),
                names: names.into_iter().collect(),
                ..fault(FaultKind::PythonLibrary)
            }
        }
    })
}

fn missing_libraries(all: &ResolvedEnv) -> Vec<String> {
    let program = all.graph.loader.config.machine.as_ref().and_then(|machine| machine.program.as_ref());
    let mut started = all.graph.loader.global.iter().copied();
    let Some(program) = started.find(|&file| Some(&all.set()[file].installed) == program) else {
        return Vec::new();
    };
    let needs = all.graph.needs_of(all.graph.closure(program).into_iter()).map(|(_, need)| need);
    let is_missing = |resolution: &Resolution| {
        matches!(resolution, Resolution::Unexplained | Resolution::Unreachable(_) | Resolution::Dependency(_))
    };
    needs.filter(|need| is_missing(&need.resolution)).map(|need| need.name.clone()).collect()
}
