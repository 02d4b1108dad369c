//! One run: a fresh child loads the library and the host in one order, and is watched.

use serde_json::{Value, json};

use super::child::Request;
use super::observe::MemoryMap;
use super::process::{Death, Process};
use super::recipe::{Load, Order};
use super::record::{Binding, Failure, FailureClass, FailureKind, Mapped, Run};
use super::stage::{self, Stage, folder_of};
use super::target::Target;
use super::workspace::{DRIVER_NAME, is_archive};
use super::{Bench, blame, round_trip};
use crate::loader::search_path::{self, expand};
use crate::scan::cuda::Identity;

pub struct Session<'a> {
    bench: &'a Bench<'a>,
    pub target: &'a Target<'a>,
    pub stage: &'a Stage,
    process: Process,
    /// What the child is doing, for the report of a crash.
    pub step: String,
    pub run: Run,
    notes: Vec<String>,
}

/// Why a run ended before its last step.
pub enum Stop {
    /// The failure is in the run's record.
    Failed,
    /// Nothing can be said about the library, for this reason.
    Blocked(String),
}

/// What was seen, and what could not be; then the reason if the run says nothing about the library.
pub fn run(
    bench: &Bench,
    target: &Target,
    stage: &Stage,
    order: Order,
) -> (Run, Vec<String>, Option<String>) {
    let run = Run::new(order, stage.name);
    let process = match launch(bench, target, stage, order) {
        Ok(process) => process,
        Err(reason) => return (run, Vec::new(), Some(reason)),
    };
    let mut session = Session { bench, target, stage, process, step: String::new(), run, notes: Vec::new() };
    let blocked = match session.perform() {
        Err(Stop::Blocked(reason)) => Some(bench.workspace.tidy(&reason)),
        _ => None,
    };
    (session.run, session.notes, blocked)
}

fn launch(bench: &Bench, target: &Target, stage: &Stage, order: Order) -> Result<Process, String> {
    let mut stage = stage.clone();
    if stage.is_simulated {
        // The simulated driver stands in for the system's, so a stub that would beat that must beat it too.
        let (origin, libc) = (folder_of(&target.path), target.links.loader.libc);
        let entries = search_path::entries(&target.file().elf, libc)
            .filter(|entry| entry.searched && order == Order::LibraryFirst);
        let own = entries.map(|entry| {
            std::path::PathBuf::from(
                expand(entry.text(), &origin.to_string_lossy(), libc).unwrap_or(entry.text().into()),
            )
        });
        let folders = bench.settings.library_path.iter().cloned().chain(own);
        stage.library_path.splice(
            ..0,
            folders
                .filter(|folder| folder.is_absolute() && bench.recogniser.is_stub(&folder.join(DRIVER_NAME))),
        );
    }
    if target.recipe.load == Load::Preload {
        // LD_PRELOAD splits at spaces, so the library's folder is reached by a short link.
        let link = bench.workspace.scratch().join("preload");
        let _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(folder_of(&target.path), link).map_err(|error| error.to_string())?;
        let name = target.path.file_name().unwrap_or_default();
        stage.environment.push(("LD_PRELOAD", std::path::Path::new("./preload").join(name).into()));
        stage.environment.extend(stage.python.is_none().then(|| ("LD_BIND_NOW", "1".into())));
    }
    stage.launch(bench)
}

impl Session<'_> {
    fn perform(&mut self) -> Result<(), Stop> {
        self.step = "starting with the library preloaded".into();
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
            let outcome = round_trip::perform(self, devices);
            if self.run.failures.last().is_none_or(|failure| failure.kind.class() != FailureClass::Crash) {
                // A call may have opened further libraries, or have met the simulation's limits.
                self.observe()?;
                self.excuse_simulation()?;
            }
            outcome?;
        }
        self.step = "exiting".into();
        self.process.finish().map_err(|death| self.died(death))
    }

    fn greet(&mut self) -> Result<(), Stop> {
        match self.process.ask(&Request::Hello) {
            Ok(_) => {}
            Err(death) if self.target.recipe.load != Load::Preload => {
                return Err(Stop::Blocked(format!("the probe's child {}", death.detail)));
            }
            Err(death) => {
                let refusals = ["error while loading shared libraries: ", "symbol lookup error: "];
                let words =
                    refusals.iter().find_map(|refusal| Some(death.detail.split_once(refusal)?.1.to_string()));
                return Err(match words {
                    Some(words) => self.load_failed(&words),
                    None => self.died(death),
                });
            }
        }
        if self.stage.python.is_some() && is_archive(self.target.subject.package()) {
            self.expect(
                &Request::Prefer { path: self.bench.workspace.site_packages().to_string_lossy().into() },
                FailureKind::Load,
            )?;
        }
        Ok(())
    }

    /// Loads the host, has it work on each device, and gives the number of those.
    fn start_host(&mut self) -> Result<u64, Stop> {
        self.step = "starting the host".into();
        let mut start = || {
            self.stage
                .host_requests()
                .iter()
                .try_for_each(|request| self.expect(request, FailureKind::Load).map(drop))?;
            if self.stage.paths.is_empty() {
                return Ok(0);
            }
            let devices = self.host("devices", json!([]))?.min(self.target.recipe.most_devices());
            for device in (0..devices).rev() {
                self.host("select", json!([device]))?;
                round_trip::host_works(self, 1)?;
            }
            Ok(devices)
        };
        let started = start();
        let is_alone = !self.run.loaded && self.target.recipe.load != Load::Preload;
        match self.run.failures.pop_if(|_| is_alone) {
            // A stub on the library path stops the host too, and is a finding of its own.
            Some(_) if self.observe().is_ok() && self.has_stub() => Err(Stop::Failed),
            Some(failure) => Err(Stop::Blocked(format!(
                "the host does not start, even without the library: {}",
                failure.detail
            ))),
            None => started,
        }
    }

    fn load_library(&mut self) -> Result<(), Stop> {
        let (package, path) = (self.target.subject.package(), &self.target.path);
        let request = if self.stage.python.is_some() && self.target.file().elf.is_python_extension {
            self.step = "importing the module".into();
            let root =
                if is_archive(package) { self.bench.workspace.site_packages() } else { Default::default() };
            Request::LoadModule { path: path.to_string_lossy().into(), root: root.to_string_lossy().into() }
        } else {
            self.step = "loading the library".into();
            stage::load(path, self.target.recipe.load != Load::Local)
        };
        match self.process.ask(&request).map_err(|death| self.died(death))? {
            Ok(detour) => self
                .notes
                .extend(detour.as_str().map(|detour| format!("the import through its package: {detour}"))),
            Err(words) => return Err(self.load_failed(&words)),
        }
        self.run.loaded = true;
        Ok(())
    }

    fn load_failed(&mut self, words: &str) -> Stop {
        let stop = self.fail(FailureKind::Load, words);
        blame::excuse(words, self.target, self.stage).map_or(stop, Stop::Blocked)
    }

    /// A failure after a call that the simulation cannot make says nothing about the library.
    fn excuse_simulation(&mut self) -> Result<(), Stop> {
        let Some(driver) = self.simulated_driver() else { return Ok(()) };
        let function = self.expect(
            &Request::Text { path: driver, function: "elfcheck_not_simulated".into() },
            FailureKind::Load,
        )?;
        let holds_runtime = self
            .target
            .loaded_files()
            .any(|file| file.cuda.static_runtime || file.cuda.identity == Some(Identity::Runtime));
        let limit = match function.as_str() {
            Some(function) => format!("it calls {function}, which is not simulated"),
            None if holds_runtime => "it carries a real runtime, which refuses the simulated driver".into(),
            None => return Ok(()),
        };
        if self.run.failures.is_empty() {
            self.notes
                .extend(self.target.recipe.has_c_calls().then(|| format!("all of its native work: {limit}")));
            return Ok(());
        }
        Err(Stop::Blocked(format!("{limit}; probe it on a GPU")))
    }

    /// The path of the simulated driver, where it is in use and the embedded child can be asked about it.
    pub fn simulated_driver(&mut self) -> Option<String> {
        let path = self.bench.workspace.simulated_driver();
        let is_loaded =
            self.stage.is_simulated && matches!(self.process.ask(&stage::load(&path, false)), Ok(Ok(_)));
        is_loaded.then(|| path.to_string_lossy().into())
    }

    fn has_stub(&self) -> bool {
        self.run.mapped.iter().any(|mapped| mapped.nvidia == Identity::Stub)
    }

    fn observe(&mut self) -> Result<(), Stop> {
        let Bench { workspace, recogniser, limits, .. } = self.bench;
        let map =
            MemoryMap::parse(self.expect(&Request::Maps, FailureKind::Load)?.as_str().unwrap_or_default());
        let files = self.target.files_by_path(workspace);
        let shown =
            |path: &str| files.get(path).map_or_else(|| workspace.tidy(path), |file| file.path.clone());
        let identity = |path: &str| match files.get(path) {
            Some(file) => file.cuda.identity_and_major(),
            None => recogniser.recognise(path),
        };
        for path in map.paths() {
            let mapped =
                identity(path).map(|(identity, major)| Mapped { path: shown(path), nvidia: identity, major });
            self.run.mapped.extend(mapped.filter(|mapped| !self.run.mapped.contains(mapped)));
            // The first sight counts: hooks may patch the GOT later.
            let is_new = |file: &&&crate::model::File| {
                self.run.bindings.iter().all(|binding| binding.importer != file.path)
            };
            let Some(file) = files.get(path).filter(is_new) else { continue };
            let (symbols, addresses): (Vec<_>, Vec<_>) =
                map.cuda_slots(file, path, limits).into_iter().unzip();
            let values = self.expect(&Request::Peek { addresses }, FailureKind::Load)?;
            for (symbol, value) in symbols.into_iter().zip(values.as_array().into_iter().flatten()) {
                let Some(target) = value.as_u64().and_then(|address| map.file_at(address)) else { continue };
                let is_runtime = matches!(identity(target), Some((Identity::Runtime, _)));
                self.run.bindings.push(Binding {
                    importer: file.path.clone(),
                    symbol,
                    target: shown(target),
                    is_runtime,
                });
            }
        }
        Ok(())
    }

    /// Makes a request whose refusal is a failure of this kind.
    pub fn expect(&mut self, request: &Request, kind: FailureKind) -> Result<Value, Stop> {
        self.process.ask(request).map_err(|death| self.died(death))?.map_err(|words| self.fail(kind, &words))
    }

    pub fn host(&mut self, function: &str, arguments: Value) -> Result<u64, Stop> {
        Ok(self.expect(&stage::host(function, arguments), FailureKind::CudaError)?.as_u64().unwrap_or(0))
    }

    fn died(&mut self, death: Death) -> Stop {
        self.fail(death.kind, &death.detail)
    }

    pub fn fail(&mut self, kind: FailureKind, detail: &str) -> Stop {
        let detail = self.bench.workspace.tidy(&detail[..detail.floor_char_boundary(2000)]);
        self.run.failures.push(Failure { kind, step: self.step.clone(), detail });
        Stop::Failed
    }
}
