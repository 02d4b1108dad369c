//! Why an environment's Python does not start, or does not see its packages.

use super::fault::{Fault, FaultKind};
use super::remedies::Remedy;
use super::system_packages;
use crate::engine::neighbours::ResolvedEnv;
use crate::engine::provider::{Answer, Provider, System};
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
    let loader = &all.graph.loader;
    let is_missing = |(file, name): &&(_, String)| System::of(loader, *file).has_library(name) != Answer::Yes;
    loader.lacking_at_start.iter().filter(is_missing).map(|(_, name)| name.clone()).collect()
}
