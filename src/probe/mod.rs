//! The probe: loads each library in a child process, beside a host that plays PyTorch's part.
//!
//! The parent decides every step and the child only carries it out, so both hosts, embedded and
//! Python, get the same checks, and a crash is always known by its step.

mod blame;
mod call;
mod child;
mod embedded;
mod follow;
mod observe;
mod process;
mod python;
mod recipe;
mod record;
mod round_trip;
mod session;
mod stage;
mod supervise;
mod target;
mod workspace;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::FileId;
use crate::supply::Subject;
use crate::support::error::{Obstacle, ReadError};
use crate::support::gaps::{Gaps, Skip};
use crate::support::limits::Limits;
use crate::support::text::counted;
pub use child::serve_if_child;
use embedded::Embedded;
use follow::follow;
use observe::Recogniser;
use python::Python;
pub use recipe::Recipe;
pub use record::{HostKind, Probed, Run};
use supervise::Supervisor;
use target::Target;
use workspace::Workspace;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Auto,
    Gpu,
    Simulated,
}

pub struct Settings {
    pub backend: Backend,
    pub timeout: Duration,
    pub library_path: Vec<PathBuf>,
    pub python: Option<PathBuf>,
    pub recipes: Vec<Recipe>,
}

/// What every run shares.
struct Bench<'a> {
    settings: &'a Settings,
    limits: &'a Limits,
    recogniser: Recogniser,
    workspace: Workspace,
    /// Last, so that the workspace is gone before a pending signal ends the process.
    _supervisor: Supervisor,
}

enum Planner {
    Embedded(Embedded),
    Python(Python),
}

pub struct Prober<'a> {
    settings: &'a Settings,
    limits: &'a Limits,
    planner: OnceCell<Result<Planner, String>>,
    used_recipes: HashSet<usize>,
    has_tried_any: bool,
}

impl<'a> Prober<'a> {
    pub fn new(settings: &'a Settings, limits: &'a Limits) -> Self {
        Self {
            settings,
            limits,
            planner: OnceCell::new(),
            used_recipes: HashSet::new(),
            has_tried_any: false,
        }
    }

    /// `cuda_major` gives the expected major for a file's path.
    pub fn probe(
        &mut self,
        subject: Subject,
        cuda_major: &dyn Fn(&str) -> Option<u32>,
        gaps: &mut Gaps,
    ) -> Vec<Probed> {
        let (links, input, files) = (subject.links, &subject.package().name, subject.links.set());
        let (mut chosen, left_out) = target::choose(subject, &self.settings.recipes);
        self.used_recipes.extend(chosen.iter().filter_map(|(_, recipe)| *recipe));
        for index in left_out {
            gaps.skip(input, Some(&files[index].path), Skip::NotProbed, "not probed: no recipe names it");
        }
        let modules = chosen
            .extract_if(.., |(index, _)| {
                self.settings.python.is_none() && target::needs_python(links, *index)
            })
            .count();
        if modules > 0 {
            let reason = format!(
                "the probe skipped {}, which only Python can load; pass --python PATH",
                counted(modules, "extension module")
            );
            gaps.skip(input, None, Skip::NotProbed, reason);
        }
        self.has_tried_any |= !chosen.is_empty();
        let mut fitting = Vec::new();
        for (index, recipe) in chosen {
            match target::misfit(links, index) {
                Some(reason) => gaps.refuse(input, Some(&files[index].path), cannot_probe(&reason)),
                None => fitting.push((index, recipe)),
            }
        }
        let chosen = fitting;
        if chosen.is_empty() {
            return Vec::new();
        }
        self.probe_chosen(subject, &chosen, cuda_major, gaps).unwrap_or_else(|reason| {
            gaps.refuse(input, None, cannot_probe(&reason));
            Vec::new()
        })
    }

    fn probe_chosen(
        &self,
        subject: Subject,
        chosen: &[(FileId, Option<usize>)],
        cuda_major: &dyn Fn(&str) -> Option<u32>,
        gaps: &mut Gaps,
    ) -> Result<Vec<Probed>, String> {
        let (settings, links, package) = (self.settings, subject.links, subject.package());
        let _supervisor = Supervisor::start();
        let workspace =
            Workspace::create().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let bench = Bench {
            settings,
            limits: self.limits,
            recogniser: Recogniser::default(),
            workspace,
            _supervisor,
        };
        let planner = self.planner.get_or_init(|| match &settings.python {
            Some(path) => Python::survey(&bench, path).map(Planner::Python),
            None => Embedded::survey(&bench).map(Planner::Embedded),
        });
        let planner = planner.as_ref()?;
        bench.workspace.install(package).map_err(|error| error.to_string())?;
        if let Planner::Python(python) = planner {
            python.misfit(&package.wheel).map_or(Ok(()), Err)?;
            python.link_neighbours(&bench, subject).map_err(|error| error.to_string())?;
        }

        let (no_recipe, mut results) = (Recipe::default(), Vec::new());
        for &(index, recipe) in chosen.iter().take_while(|_| !supervise::is_interrupted()) {
            let file = &links.set()[index];
            let recipe = recipe.map_or(&no_recipe, |number| &settings.recipes[number]);
            let target =
                Target { subject, links, index, recipe, path: bench.workspace.path_of(package, file) };
            let plan = match planner {
                Planner::Python(python) if file.elf.is_python_extension && !python.imports(&file.path) => {
                    Err("its file name is for another Python; pass --python one that imports it".into())
                }
                Planner::Python(python) => Ok(python.plan(&bench, &target)),
                Planner::Embedded(embedded) => embedded.plan(&bench, &target, cuda_major(&file.path)),
            };
            let blocked = match plan {
                Ok(plan) => {
                    let (probed, blocked) = follow(plan, &bench, &target);
                    results.extend(Some(probed).filter(|probed| !probed.runs.is_empty()));
                    blocked
                }
                Err(reason) => Some(reason),
            };
            if let Some(reason) = blocked {
                gaps.refuse(&package.name, Some(&file.path), cannot_probe(&reason));
            }
        }
        Ok(results)
    }

    /// A probe or a recipe that met nothing must not read as a pass.
    pub fn finish(self, paths: &[PathBuf], gaps: &mut Gaps) {
        let inputs = paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ");
        let unused = self
            .settings
            .recipes
            .iter()
            .enumerate()
            .filter(|(number, _)| !self.used_recipes.contains(number));
        for glob in unused.filter_map(|(_, recipe)| recipe.file.as_ref()) {
            gaps.refuse(
                &inputs,
                None,
                cannot_probe(&format!("no library matches the recipe for `{}`", glob.as_str())),
            );
        }
        if !self.has_tried_any && gaps.unreadable.is_empty() {
            gaps.refuse(
                &inputs,
                None,
                cannot_probe("there is no library that it can load; extension modules need --python PATH"),
            );
        }
    }
}

fn cannot_probe(reason: &str) -> ReadError {
    Obstacle::CannotProbe.because(format!("cannot probe: {reason}"))
}
