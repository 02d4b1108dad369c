//! Probes one input after another, and accounts for what could not be probed.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::gpu::RealDriver;
use super::harness::Harness;
use super::recipe::Recipe;
use super::record::Probed;
use super::run;
use super::schedule::{Chosen, ProbedFile, Scheduler, target};
use super::settings::{Backend, ProbeSettings};
use crate::engine::resolve::DistView;
use crate::support::interrupt::is_interrupted;
use crate::support::{DiskFile, ErrorKind, Limits, ReadError, Skip, Unchecked, counted};

pub struct Prober<'a> {
    settings: &'a ProbeSettings,
    limits: &'a Limits,
    scheduler: OnceCell<Result<Scheduler, String>>,
    /// For extension modules, where no `--python` is given.
    active_python: OnceCell<Result<Scheduler, String>>,
    used_recipes: HashSet<usize>,
    has_tried_any: bool,
}

impl<'a> Prober<'a> {
    pub fn new(settings: &'a ProbeSettings, limits: &'a Limits) -> Self {
        Self {
            settings,
            limits,
            scheduler: OnceCell::new(),
            active_python: OnceCell::new(),
            used_recipes: HashSet::new(),
            has_tried_any: false,
        }
    }

    /// `cuda_major` gives the expected major for a file's path.
    pub fn probe(
        &mut self,
        subject: DistView,
        cuda_major: &dyn Fn(&str) -> Option<u32>,
        unchecked: &mut Unchecked,
    ) -> Vec<Probed> {
        let (chosen, modules) = self.choose(subject, unchecked);
        if chosen.is_empty() && modules.is_empty() {
            return Vec::new();
        }
        let outcome = Harness::set_up(self.settings, self.limits).and_then(|harness| {
            if !harness.workspace.allows_execution() {
                return Err(
                    "the temporary folder is mounted noexec; set TMPDIR to one that allows execution".into(),
                );
            }
            harness.workspace.install(subject.package()).map_err(|error| error.to_string())?;
            let mut results = self.probe_chosen(&harness, subject, &chosen, cuda_major, unchecked)?;
            let of_modules = self.probe_modules(&harness, subject, &modules, unchecked);
            let has_probed_modules = !of_modules.is_empty();
            results.extend(of_modules);
            load_kernels(&harness, subject, &mut results, unchecked);
            Ok((results, has_probed_modules))
        });
        let (results, has_probed_modules) = outcome.unwrap_or_else(|reason| {
            unchecked.refuse(&subject.package().name, None, cannot_probe(&reason));
            Default::default()
        });
        self.has_tried_any |= has_probed_modules;
        results
    }

    /// Without `--python`, the files that only Python can load are returned separately.
    fn choose(&mut self, subject: DistView, unchecked: &mut Unchecked) -> (Vec<Chosen>, Vec<Chosen>) {
        let (graph, input) = (subject.alone(), &subject.package().name);
        let (candidates, left_out) = target::choose(subject, &self.settings.recipes);
        for file in left_out {
            unchecked.skip(
                input,
                Some(&graph.set()[file].path),
                Skip::NotProbed,
                "not probed: no recipe names it",
            );
        }
        let (mut chosen, mut modules) = (Vec::new(), Vec::new());
        for candidate in candidates {
            self.used_recipes.extend(candidate.recipe);
            if self.settings.python.is_none() && target::needs_python(graph, candidate.file) {
                modules.push(candidate);
                continue;
            }
            self.has_tried_any = true;
            match target::incompatibility(graph, candidate.file) {
                Some(reason) => {
                    unchecked.refuse(input, Some(&graph.set()[candidate.file].path), cannot_probe(&reason))
                }
                None => chosen.push(candidate),
            }
        }
        (chosen, modules)
    }

    fn probe_chosen(
        &self,
        harness: &Harness,
        subject: DistView,
        chosen: &[Chosen],
        cuda_major: &dyn Fn(&str) -> Option<u32>,
        unchecked: &mut Unchecked,
    ) -> Result<Vec<Probed>, String> {
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        let scheduler = self.scheduler.get_or_init(|| Scheduler::survey(harness)).as_ref()?;
        let refuse = |file: &str, reason: &str| {
            unchecked.refuse(&subject.package().name, Some(file), cannot_probe(reason))
        };
        self.follow(scheduler, harness, subject, chosen, cuda_major, refuse)
    }

    /// The user did not choose this interpreter, so what it cannot load is skipped, unless a recipe asks
    /// for the file.
    fn probe_modules(
        &self,
        harness: &Harness,
        subject: DistView,
        modules: &[Chosen],
        unchecked: &mut Unchecked,
    ) -> Vec<Probed> {
        let Some(first) = modules.first() else { return Vec::new() };
        let input = &subject.package().name;
        let mut leave_out = |file: Option<&str>, reason: String| match first.recipe {
            Some(_) => unchecked.refuse(input, file, ErrorKind::CannotProbe.because(reason)),
            None => unchecked.skip(input, file, Skip::NotProbed, reason),
        };
        let on_blocked = |file: &str, reason: &str| {
            leave_out(Some(file), format!("not probed with the active Python: {reason}"))
        };
        let outcome = match target::incompatibility(subject.alone(), first.file) {
            Some(reason) => Err(reason),
            None => match self.active_python.get_or_init(|| Scheduler::survey_active_python(harness)) {
                Ok(scheduler) => self.follow(scheduler, harness, subject, modules, &|_| None, on_blocked),
                Err(reason) => Err(reason.clone()),
            },
        };
        outcome.unwrap_or_else(|reason| {
            let modules = counted(modules.len(), "extension module");
            let reason = format!("the probe skipped {modules}, which only Python can load: {reason}");
            leave_out(None, reason);
            Vec::new()
        })
    }

    /// `on_blocked` is told of each file that nothing could be said about, and why.
    fn follow(
        &self,
        scheduler: &Scheduler,
        harness: &Harness,
        subject: DistView,
        chosen: &[Chosen],
        cuda_major: &dyn Fn(&str) -> Option<u32>,
        mut on_blocked: impl FnMut(&str, &str),
    ) -> Result<Vec<Probed>, String> {
        scheduler.prepare(harness, subject)?;
        let (no_recipe, mut results) = (Recipe::default(), Vec::new());
        for &Chosen { file: id, recipe } in chosen.iter().take_while(|_| !is_interrupted()) {
            let file = &subject.set()[id];
            let recipe = recipe.map_or(&no_recipe, |number| &self.settings.recipes[number]);
            let target =
                ProbedFile { subject, id, recipe, path: harness.workspace.path_of(subject.package(), file) };
            let blocked = match scheduler.schedule(harness, &target, cuda_major(&file.path)) {
                Ok(schedule) => {
                    let (probed, blocked) = run::follow(schedule, harness, &target);
                    if !probed.runs.is_empty() {
                        results.push(probed);
                    }
                    blocked
                }
                Err(reason) => Some(reason),
            };
            if let Some(reason) = blocked {
                on_blocked(&file.path, &reason);
            }
        }
        Ok(results)
    }

    /// A probe or a recipe that met nothing must not read as a pass.
    pub fn finish(self, paths: &[PathBuf], unchecked: &mut Unchecked) {
        let inputs = paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ");
        let unused = self
            .settings
            .recipes
            .iter()
            .enumerate()
            .filter(|(number, _)| !self.used_recipes.contains(number));
        for glob in unused.filter_map(|(_, recipe)| recipe.file.as_ref()) {
            unchecked.refuse(
                &inputs,
                None,
                cannot_probe(&format!("no library matches the recipe for `{}`", glob.as_str())),
            );
        }
        if !self.has_tried_any && unchecked.unreadable.is_empty() {
            unchecked.refuse(
                &inputs,
                None,
                cannot_probe(
                    "there is no library that it can load; for extension modules, pass --python PATH",
                ),
            );
        }
    }
}

/// Where there is a GPU, has it load the kernels of each probed file, and of the libraries that those load.
fn load_kernels(harness: &Harness, subject: DistView, results: &mut [Probed], unchecked: &mut Unchecked) {
    let (graph, package, mut done) = (subject.alone(), subject.package(), HashSet::new());
    let ids: HashMap<_, _> = subject.files().map(|(id, file)| (file.path.as_str(), id)).collect();
    for probed in results.iter_mut().filter(|_| harness.settings.backend != Backend::Simulated) {
        let files = graph.closure(ids[probed.file.as_str()]).into_iter().filter(|id| done.insert(*id));
        for file in files.map(|id| &graph.set()[id]).collect::<Vec<_>>() {
            let Some(code) = file.device_code().filter(|code| code.may_have_kernels()) else {
                continue;
            };
            // Each file gets a child, and so the whole of the time limit.
            let Ok(Some(mut driver)) = RealDriver::open(harness) else { return };
            let Ok(hardware) = driver.hardware() else { return };
            let source =
                DiskFile::open(&harness.workspace.path_of(package, file)).map_err(|error| error.to_string());
            let loads = source.and_then(|source| {
                code.objects.as_ref().ok_or("it has no section headers that say where they are")?;
                hardware
                    .gpus
                    .iter()
                    .map(|gpu| driver.load_kernels(harness, file, &source, *gpu))
                    .collect::<Result<Vec<_>, _>>()
            });
            match loads {
                Ok(loads) => probed.kernels.extend(loads),
                Err(reason) => {
                    let reason = format!("its kernels could not be tried on the GPU: {reason}");
                    unchecked.refuse(&package.name, Some(&file.path), cannot_probe(&reason));
                }
            }
        }
    }
}

fn cannot_probe(reason: &str) -> ReadError {
    ErrorKind::CannotProbe.because(format!("cannot probe: {reason}"))
}
