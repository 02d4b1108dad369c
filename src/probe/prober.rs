//! Probes one input after another, and accounts for what could not be probed.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;

use super::bench::{self, Bench};
use super::plan::{Chosen, Planner, Target, target};
use super::recipe::Recipe;
use super::record::Probed;
use super::run;
use super::settings::Settings;
use crate::supply::Subject;
use crate::support::error::{Obstacle, ReadError};
use crate::support::gaps::{Gaps, Skip};
use crate::support::limits::Limits;
use crate::support::text::counted;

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
        let chosen = self.choose(subject, gaps);
        if chosen.is_empty() {
            return Vec::new();
        }
        self.probe_chosen(subject, &chosen, cuda_major, gaps).unwrap_or_else(|reason| {
            gaps.refuse(&subject.package().name, None, cannot_probe(&reason));
            Vec::new()
        })
    }

    fn choose(&mut self, subject: Subject, gaps: &mut Gaps) -> Vec<Chosen> {
        let (links, input) = (subject.links, &subject.package().name);
        let (candidates, left_out) = target::choose(subject, &self.settings.recipes);
        for file in left_out {
            gaps.skip(
                input,
                Some(&links.set()[file].path),
                Skip::NotProbed,
                "not probed: no recipe names it",
            );
        }
        let (mut chosen, mut modules) = (Vec::new(), 0);
        for candidate in candidates {
            self.used_recipes.extend(candidate.recipe);
            if self.settings.python.is_none() && target::needs_python(links, candidate.file) {
                modules += 1;
                continue;
            }
            self.has_tried_any = true;
            match target::misfit(links, candidate.file) {
                Some(reason) => {
                    gaps.refuse(input, Some(&links.set()[candidate.file].path), cannot_probe(&reason))
                }
                None => chosen.push(candidate),
            }
        }
        if modules > 0 {
            let modules = counted(modules, "extension module");
            let reason =
                format!("the probe skipped {modules}, which only Python can load; pass --python PATH");
            gaps.skip(input, None, Skip::NotProbed, reason);
        }
        chosen
    }

    fn probe_chosen(
        &self,
        subject: Subject,
        chosen: &[Chosen],
        cuda_major: &dyn Fn(&str) -> Option<u32>,
        gaps: &mut Gaps,
    ) -> Result<Vec<Probed>, String> {
        let (package, bench) = (subject.package(), Bench::set_up(self.settings, self.limits)?);
        let planner = self.planner.get_or_init(|| Planner::survey(&bench)).as_ref()?;
        planner.install(&bench, subject)?;
        let (no_recipe, mut results) = (Recipe::default(), Vec::new());
        for &Chosen { file: id, recipe } in chosen {
            if bench::is_interrupted() {
                break;
            }
            let file = &subject.links.set()[id];
            let recipe = recipe.map_or(&no_recipe, |number| &self.settings.recipes[number]);
            let target = Target { subject, id, recipe, path: bench.workspace.path_of(package, file) };
            let blocked = match planner.plan(&bench, &target, cuda_major(&file.path)) {
                Ok(plan) => {
                    let (probed, blocked) = run::follow(plan, &bench, &target);
                    if !probed.runs.is_empty() {
                        results.push(probed);
                    }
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
