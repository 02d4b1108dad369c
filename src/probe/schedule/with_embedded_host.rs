//! Plans a probe with the embedded host, on a GPU or in simulation.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::stage::{Host, Schedule, Stage, folder_of};
use super::target::ProbedFile;
use crate::probe::harness::Harness;
use crate::probe::harness::MemoryMap;
use crate::probe::harness::workspace::{RUNTIMES, Runtime};
use crate::probe::protocol::Request;
use crate::probe::recipe::AllocationPath;
use crate::probe::record::{HostKind, StageName};
use crate::probe::settings::Backend;
use crate::read::scan::cuda::Identity;

const TOOLKIT_FOLDER: &str = "/usr/local/cuda/lib64";

pub struct EmbeddedPlanner {
    /// The real runtimes at hand, by major.
    real: BTreeMap<u32, PathBuf>,
    /// For each major tried on the real driver, its device count or why it did not start.
    trials: RefCell<HashMap<u32, Result<u64, String>>>,
}

impl EmbeddedPlanner {
    /// Asks the real loader which runtimes it can find.
    pub fn survey(harness: &Harness) -> Result<Self, String> {
        let library_path = harness.settings.library_path.clone();
        let mut process = Stage::new(StageName::Survey, Host::Absent, library_path).launch(harness)?;
        for runtime in &RUNTIMES {
            let mut load = |path: &Path| process.require(&Request::load(path, false));
            let _ = load(runtime.soname.as_ref())
                .or_else(|_| load(&Path::new(TOOLKIT_FOLDER).join(runtime.soname)));
        }
        let map = MemoryMap::parse(process.require(&Request::Maps)?.as_str().unwrap_or_default());
        let runtime = |path: &str| match harness.recogniser.recognise(path)? {
            (Identity::Runtime, major) => Some((major?, path.into())),
            _ => None,
        };
        Ok(Self { real: map.paths().into_iter().filter_map(runtime).collect(), trials: RefCell::default() })
    }

    pub fn schedule(
        &self,
        harness: &Harness,
        target: &ProbedFile,
        cuda_major: Option<u32>,
    ) -> Result<Schedule, String> {
        let own_majors = &target.subject.alone().loaded_runtime_majors[target.id];
        let major = cuda_major.or(self.real.keys().next_back().copied()).or(own_majors.last().copied());
        let known = RUNTIMES.iter().find(|runtime| major.is_none_or(|major| major == runtime.major));
        let runtime = known.ok_or("the embedded host is for CUDA 11 to 13; use --python")?;
        let on_gpu = match harness.settings.backend {
            Backend::Simulated => Err("as asked".into()),
            _ => self.on_gpu(harness, runtime),
        };
        match on_gpu {
            Ok(schedule) => Ok(schedule),
            Err(why) if harness.settings.backend == Backend::Gpu => Err(format!(
                "--probe-backend gpu needs a GPU and a runtime, and {why}; \
                 without a GPU, use --probe-backend simulated"
            )),
            Err(why) => Ok(self.simulated(harness, target, runtime, &why)),
        }
    }

    fn real_library_path(&self, harness: &Harness) -> Vec<PathBuf> {
        let toolkit =
            self.real.values().map(|path| folder_of(path)).filter(|folder| folder.starts_with("/usr/local"));
        harness.settings.library_path.iter().cloned().chain(toolkit).collect()
    }

    fn on_gpu(&self, harness: &Harness, runtime: &Runtime) -> Result<Schedule, String> {
        let real = self.real.get(&runtime.major);
        let real =
            real.ok_or_else(|| format!("{} is not on the system or --library-path", runtime.soname))?;
        let host = Host::Embedded { runtime: real.clone(), host: harness.workspace.host(runtime) };
        let stage = Stage {
            paths: AllocationPath::ALL.into(),
            ..Stage::new(StageName::RoundTrip, host, self.real_library_path(harness))
        };
        let trial = || {
            let requests = vec![
                Request::host("devices", json!([])),
                Request::host("select", json!([0])),
                Request::host("work", json!([1])),
            ];
            let replies =
                stage.rehearse(harness, requests).map_err(|words| format!("no GPU is usable: {words}"))?;
            Ok(replies[0].as_u64().unwrap_or(0))
        };
        let devices = self.trials.borrow_mut().entry(runtime.major).or_insert_with(trial).clone()?;
        let mut not_checked =
            vec!["double frees and leaks that the library's own counter does not show".to_string()];
        if devices < 2 {
            not_checked.push("a second device, since there is one GPU".into());
        }
        Ok(Schedule {
            backend: HostKind::Gpu,
            host: format!("embedded host on {}", real.display()),
            stages: vec![stage],
            not_checked,
        })
    }

    fn simulated(&self, harness: &Harness, target: &ProbedFile, runtime: &Runtime, why: &str) -> Schedule {
        let workspace = &harness.workspace;
        let driver = folder_of(&workspace.simulated_driver());
        let simulated_folder = |runtime: &Runtime| folder_of(&workspace.simulated_runtime(runtime));
        let own_majors = &target.subject.alone().loaded_runtime_majors[target.id];
        let mut not_checked = vec!["kernel launches, and anything else that needs a real GPU".to_string()];
        let mut stages = Vec::new();

        let is_bundled = |major: u32| {
            target.loaded_files().any(|file| {
                file.cuda.identity.is_some()
                    && file.cuda.runtime_version.is_some_and(|version| version.major == major)
            })
        };
        let lacking = RUNTIMES
            .iter()
            .filter(|other| own_majors.contains(&other.major) && !self.real.contains_key(&other.major));
        let lacking: Vec<_> = lacking.filter(|other| !is_bundled(other.major)).collect();
        not_checked.extend(
            lacking
                .iter()
                .map(|other| format!("binding to the real {}, which is not on --library-path", other.soname)),
        );
        if own_majors.iter().any(|major| self.real.contains_key(major)) {
            let host = self
                .real
                .get(&runtime.major)
                .cloned()
                .unwrap_or_else(|| workspace.simulated_runtime(runtime));
            let folders = [driver.clone()]
                .into_iter()
                .chain(self.real_library_path(harness))
                .chain(lacking.into_iter().map(simulated_folder));
            stages.push(Stage {
                is_simulated: true,
                ..Stage::new(StageName::RealBinding, Host::RuntimeOnly(host), folders.collect())
            });
        }

        let host =
            Host::Embedded { runtime: workspace.simulated_runtime(runtime), host: workspace.host(runtime) };
        let folders = [driver]
            .into_iter()
            .chain(RUNTIMES.iter().map(simulated_folder))
            .chain(self.real_library_path(harness));
        stages.push(Stage {
            paths: AllocationPath::ALL.into(),
            is_simulated: true,
            ..Stage::new(StageName::RoundTrip, host, folders.collect())
        });
        Schedule {
            backend: HostKind::Simulated,
            host: format!("embedded host on a simulated runtime {} ({why})", runtime.major),
            stages,
            not_checked,
        }
    }
}
