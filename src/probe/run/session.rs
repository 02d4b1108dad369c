//! One run: a fresh child loads the library and the host in one order, and is watched.

use serde_json::json;

use super::conversation::{Conversation, Stop};
use super::{blame, round_trip};
use crate::engine::loader::search_path::{self, expand};
use crate::probe::harness::MemoryMap;
use crate::probe::harness::workspace::{DRIVER_NAME, is_archive};
use crate::probe::harness::{ChildProcess, Harness};
use crate::probe::protocol::Request;
use crate::probe::recipe::{LoadMode, Order};
use crate::probe::record::{Binding, FailureKind, Mapped, ProbeRun};
use crate::probe::schedule::ProbedFile;
use crate::probe::schedule::{Stage, folder_of};
use crate::read::input::SITE_PACKAGES;
use crate::read::scan::cuda::Identity;

struct Session<'a> {
    harness: &'a Harness<'a>,
    target: &'a ProbedFile<'a>,
    stage: &'a Stage,
    child: Conversation<'a>,
    run: ProbeRun,
    notes: Vec<String>,
}

/// What was seen, and what could not be; then the reason if the run says nothing about the library.
pub fn run(
    harness: &Harness,
    target: &ProbedFile,
    stage: &Stage,
    order: Order,
) -> (ProbeRun, Vec<String>, Option<String>) {
    let run = ProbeRun::new(order, stage.name);
    let process = match launch(harness, target, stage, order) {
        Ok(process) => process,
        Err(reason) => return (run, Vec::new(), Some(reason)),
    };
    let child = Conversation::new(&harness.workspace, process, stage.is_simulated);
    let mut session = Session { harness, target, stage, child, run, notes: Vec::new() };
    let blocked = match session.perform() {
        Err(Stop::Blocked(reason)) => Some(harness.workspace.tidy(&reason)),
        _ => None,
    };
    (ProbeRun { failures: session.child.into_failures(), ..session.run }, session.notes, blocked)
}

fn launch(
    harness: &Harness,
    target: &ProbedFile,
    stage: &Stage,
    order: Order,
) -> Result<ChildProcess, String> {
    let mut stage = stage.clone();
    if stage.is_simulated {
        // The simulated driver stands in for the system's, so a stub that would beat that must beat it too.
        let (origin, libc) = (folder_of(&target.path), target.subject.alone().loader.libc);
        let entries = search_path::entries(&target.file().elf, libc)
            .filter(|entry| entry.searched && order == Order::LibraryFirst);
        let own = entries.map(|entry| {
            std::path::PathBuf::from(
                expand(entry.text(), &origin.to_string_lossy(), libc).unwrap_or(entry.text().into()),
            )
        });
        let folders = harness.settings.library_path.iter().cloned().chain(own);
        stage.library_path.splice(
            ..0,
            folders.filter(|folder| {
                folder.is_absolute() && harness.recogniser.is_stub(&folder.join(DRIVER_NAME))
            }),
        );
    }
    if target.recipe.load == LoadMode::Preload {
        // LD_PRELOAD splits at spaces, so the library's folder is reached by a short link.
        let link = harness.workspace.scratch().join("preload");
        let _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(folder_of(&target.path), link).map_err(|error| error.to_string())?;
        let name = target.path.file_name().unwrap_or_default();
        stage.environment.push(("LD_PRELOAD", std::path::Path::new("./preload").join(name).into()));
        if stage.python.is_none() {
            stage.environment.push(("LD_BIND_NOW", "1".into()));
        }
    }
    stage.launch(harness)
}

impl Session<'_> {
    fn perform(&mut self) -> Result<(), Stop> {
        self.child.begin("starting with the library preloaded");
        self.greet()?;
        let mut devices = 0;
        if self.run.order == Order::HostFirst {
            devices = self.start_host()?;
        }
        self.load_library()?;
        self.observe()?;
        if self.run.order == Order::LibraryFirst && !self.has_stub() {
            devices = self.start_host()?;
            self.observe()?;
        }
        if self.has_stub() {
            self.notes.push("the round trip, since a stub was loaded".into());
        } else if devices > 0 {
            let (tally, outcome) = round_trip::perform(&mut self.child, self.target, self.stage, devices);
            (self.run.rounds, self.run.hooks) = (tally.rounds, tally.hooks);
            if !self.child.has_crashed() {
                // A call may have opened further libraries, or have met the simulation's limits.
                self.observe()?;
                self.excuse_simulation()?;
            }
            outcome?;
        }
        self.child.finish()
    }

    fn greet(&mut self) -> Result<(), Stop> {
        match self.child.attempt(&Request::Hello) {
            Ok(_) => {}
            Err(exit) if self.target.recipe.load != LoadMode::Preload => {
                return Err(Stop::Blocked(format!("the probe's child {}", exit.detail)));
            }
            Err(exit) => {
                let refusals = ["error while loading shared libraries: ", "symbol lookup error: "];
                let words =
                    refusals.iter().find_map(|refusal| Some(exit.detail.split_once(refusal)?.1.to_string()));
                return Err(match words {
                    Some(words) => self.load_failed(&words),
                    None => self.child.died(exit),
                });
            }
        }
        if self.stage.python.is_some() && is_archive(self.target.subject.package()) {
            self.child.expect(
                &Request::Prefer { path: self.harness.workspace.site_packages().to_string_lossy().into() },
                FailureKind::Load,
            )?;
        }
        Ok(())
    }

    /// Loads the host, has it work on each device, and gives the number of those.
    fn start_host(&mut self) -> Result<u64, Stop> {
        self.child.begin("starting the host");
        let started = self.bring_up_host();
        let is_alone = !self.run.loaded && self.target.recipe.load != LoadMode::Preload;
        if !is_alone {
            return started;
        }
        let Some(failure) = self.child.retract() else { return started };
        // A stub on the library path stops the host too, and is a finding of its own.
        if self.observe().is_ok() && self.has_stub() {
            return Err(Stop::Failed);
        }
        Err(Stop::Blocked(format!("the host does not start, even without the library: {}", failure.detail)))
    }

    fn bring_up_host(&mut self) -> Result<u64, Stop> {
        for request in self.stage.host_requests() {
            self.child.expect(&request, FailureKind::Load)?;
        }
        if self.stage.paths.is_empty() {
            return Ok(0);
        }
        let devices = self.child.host("devices", json!([]))?.min(self.target.recipe.most_devices());
        for device in (0..devices).rev() {
            self.child.host("select", json!([device]))?;
            round_trip::host_works(&mut self.child, 1)?;
        }
        Ok(devices)
    }

    fn load_library(&mut self) -> Result<(), Stop> {
        let (package, path) = (self.target.subject.package(), &self.target.path);
        let request = if self.stage.python.is_some() && self.target.file().elf.is_python_extension {
            self.child.begin("importing the module");
            let root =
                if is_archive(package) { self.harness.workspace.site_packages() } else { Default::default() };
            Request::LoadModule { path: path.to_string_lossy().into(), root: root.to_string_lossy().into() }
        } else {
            self.child.begin("loading the library");
            Request::load(path, self.target.recipe.load != LoadMode::Local)
        };
        match self.child.attempt(&request).map_err(|exit| self.child.died(exit))? {
            Ok(detour) => self
                .notes
                .extend(detour.as_str().map(|detour| format!("the import through its package: {detour}"))),
            Err(_) if self.loads_after_its_package(&request)? => {}
            Err(words) => return Err(self.load_failed(&words)),
        }
        self.run.loaded = true;
        Ok(())
    }

    /// A plug-in may count on what its package has loaded, as triton's do on `libtriton.so`.
    fn loads_after_its_package(&mut self, load: &Request) -> Result<bool, Stop> {
        let inner =
            self.target.file().installed.strip_prefix(SITE_PACKAGES).and_then(|path| path.split('/').nth(1));
        let Some(name) =
            inner.filter(|_| self.stage.python.is_some() && matches!(load, Request::Load { .. }))
        else {
            return Ok(false);
        };
        self.child.begin("loading the library after its package");
        let mut succeeds =
            |request| Ok(self.child.attempt(request).map_err(|exit| self.child.died(exit))?.is_ok());
        // An import that stops at an absent dependency may have loaded enough.
        let import = Request::ImportPackage { name: name.into() };
        succeeds(&import)?;
        let is_loaded = succeeds(load)?;
        match is_loaded {
            true => self.notes.push(format!("loading it alone, since it loads only after `import {name}`")),
            false => self.child.begin("loading the library"),
        }
        Ok(is_loaded)
    }

    fn load_failed(&mut self, words: &str) -> Stop {
        let stop = self.child.fail(FailureKind::Load, words);
        if let Some(path) = blame::installed_out_of_reach(words, self.target, self.stage) {
            self.child
                .explain_last_failure(&format!("it is installed as {path}, where no search path leads"));
            return stop;
        }
        blame::excuse(words, self.target.subject.alone(), self.target.id, self.stage)
            .map_or(stop, Stop::Blocked)
    }

    /// A failure after a call that the simulation cannot make says nothing about the library.
    fn excuse_simulation(&mut self) -> Result<(), Stop> {
        let Some(driver) = self.child.simulated_driver() else { return Ok(()) };
        let function = self.child.ask_simulation(driver, "elfcheck_not_simulated")?;
        let holds_runtime = self
            .target
            .loaded_files()
            .any(|file| file.cuda.static_runtime || file.cuda.identity == Some(Identity::Runtime));
        let limit = match function {
            Some(function) => format!("it calls {function}, which is not simulated"),
            None if holds_runtime => "it carries a real runtime, which refuses the simulated driver".into(),
            None => return Ok(()),
        };
        if !self.child.has_failed() {
            if self.target.recipe.has_c_calls() {
                self.notes.push(format!("all of its native work: {limit}"));
            }
            return Ok(());
        }
        Err(Stop::Blocked(format!("{limit}; probe it on a GPU")))
    }

    fn has_stub(&self) -> bool {
        self.run.mapped.iter().any(|mapped| mapped.nvidia == Identity::Stub)
    }

    fn observe(&mut self) -> Result<(), Stop> {
        let Harness { workspace, recogniser, limits, .. } = self.harness;
        let map = MemoryMap::parse(
            self.child.expect(&Request::Maps, FailureKind::Load)?.as_str().unwrap_or_default(),
        );
        let files = self.target.files_by_path(workspace);
        let shown =
            |path: &str| files.get(path).map_or_else(|| workspace.tidy(path), |file| file.path.clone());
        let identity = |path: &str| match files.get(path) {
            Some(file) => file.cuda.identity_and_major(),
            None => recogniser.recognise(path),
        };
        for path in map.paths() {
            if let Some((nvidia, major)) = identity(path) {
                let mapped = Mapped { path: shown(path), nvidia, major, by_host: self.stage.host_maps(path) };
                if !self.run.mapped.contains(&mapped) {
                    self.run.mapped.push(mapped);
                }
            }
            // The first sight counts: hooks may patch the GOT later.
            let Some(file) = files.get(path) else { continue };
            if self
                .run
                .bindings
                .iter()
                .chain(&self.run.bypassed_hooks)
                .any(|binding| binding.importer == file.path)
            {
                continue;
            }
            let (symbols, addresses): (Vec<_>, Vec<_>) =
                map.cuda_slots(file, path, limits).into_iter().unzip();
            let values = self.child.expect(&Request::Peek { addresses }, FailureKind::Load)?;
            for (symbol, value) in symbols.into_iter().zip(values.as_array().into_iter().flatten()) {
                let Some(target) = value.as_u64().and_then(|address| map.file_at(address)) else { continue };
                let is_runtime = matches!(identity(target), Some((Identity::Runtime, _)));
                let is_hook = file.elf.exports(&symbol);
                let binding =
                    Binding { importer: file.path.clone(), symbol, target: shown(target), is_runtime };
                if !is_hook {
                    self.run.bindings.push(binding);
                } else if target != path {
                    self.run.bypassed_hooks.push(binding);
                }
            }
        }
        Ok(())
    }
}
