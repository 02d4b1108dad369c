//! Plans a probe inside the user's Python, with their PyTorch as the host.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::stage::{Host, Schedule, Stage, folder_of};
use super::target::ProbedFile;
use crate::engine::resolve::DistView;
use crate::engine::resolve::Transitive;
use crate::probe::harness::workspace::DRIVER_NAME;
use crate::probe::harness::{ChildProcess, Harness, MemoryMap};
use crate::probe::protocol::Request;
use crate::probe::recipe::AllocationPath::{Async, Cached, Expandable, Pluggable};
use crate::probe::record::{HostKind, StageName};
use crate::probe::settings::Backend;
use crate::read::input::{Metadata, Tag};
use crate::support::file_name;

#[derive(Deserialize)]
struct ProbePython {
    executable: PathBuf,
    implementation: String,
    version: [u32; 3],
    free_threaded: bool,
    machine: String,
    suffixes: Vec<String>,
    sites: Vec<PathBuf>,
    has_torch: bool,
}

pub struct PythonPlanner {
    interpreter: ProbePython,
    /// PyTorch's version, CUDA version and GPU, as it reports them.
    torch: Option<String>,
    devices: u64,
    has_driver: bool,
    /// What `import torch` maps by itself.
    torch_maps: Vec<String>,
    /// The interpreter was found, and not named by `--python`.
    is_implicit: bool,
}

impl PythonPlanner {
    pub fn survey(harness: &Harness, path: &Path, is_implicit: bool) -> Result<Self, String> {
        let failed = |cause: String| match is_implicit {
            true => format!("cannot run {}: {cause}; pass --python PATH", path.display()),
            false => format!("cannot run --python {}: {cause}", path.display()),
        };
        // It starts from the user's folder, where a version manager's shim picks the interpreter.
        let spawn = |mut command: std::process::Command| {
            command.current_dir(std::env::current_dir()?);
            ChildProcess::spawn(command, harness.settings.timeout)
        };
        let mut process = harness
            .workspace
            .command(Some(path.as_ref()), &[])
            .and_then(spawn)
            .map_err(|error| failed(error.to_string()))?;
        let hello = process.require(&Request::Hello).map_err(failed)?;
        let has_driver = process.require(&Request::load(DRIVER_NAME.as_ref(), false)).is_ok();
        drop(process);
        let interpreter = serde_json::from_value(hello).map_err(|error| failed(error.to_string()))?;
        let mut python =
            Self { interpreter, torch: None, devices: 0, has_driver, torch_maps: Vec::new(), is_implicit };
        if python.interpreter.has_torch {
            let requests = vec![
                Request::host("describe", json!([])),
                Request::host("devices", json!([])),
                Request::Maps,
            ];
            let replies =
                python.stage(harness, StageName::Survey, "backend:native").rehearse(harness, requests);
            let replies =
                replies.map_err(|words| format!("PyTorch does not start in {}: {words}", path.display()))?;
            (python.torch, python.devices) =
                (replies[0].as_str().map(Into::into), replies[1].as_u64().unwrap_or(0));
            let map = MemoryMap::parse(replies[2].as_str().unwrap_or_default());
            python.torch_maps = map.paths().into_iter().map(Into::into).collect();
        }
        if harness.settings.backend == Backend::Gpu && python.devices == 0 {
            return Err(format!(
                "--probe-backend gpu needs PyTorch on a GPU, and this is {}; \
                 drop that flag to check loading only",
                python.describe()
            ));
        }
        Ok(python)
    }

    fn describe(&self) -> String {
        let ([major, minor, patch], path) = (self.interpreter.version, self.interpreter.executable.display());
        let chosen = if self.is_implicit { "the active " } else { "" };
        format!(
            "{chosen}Python {major}.{minor}.{patch} at {path}, {}",
            self.torch.as_deref().unwrap_or("no PyTorch")
        )
    }

    fn stage(&self, harness: &Harness, name: StageName, allocator: &str) -> Stage {
        let host = if self.interpreter.has_torch { Host::Torch } else { Host::Absent };
        let mut environment =
            Vec::from(["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"].map(|key| (key, allocator.into())));
        if harness.settings.backend == Backend::Simulated {
            environment.push(("CUDA_VISIBLE_DEVICES", OsString::new()));
        }
        let python = Some(self.interpreter.executable.clone().into());
        let (sites, torch_maps) = (self.interpreter.sites.clone(), self.torch_maps.clone());
        Stage {
            python,
            environment,
            sites,
            torch_maps,
            ..Stage::new(name, host, harness.settings.library_path.clone())
        }
    }

    pub fn schedule(&self, harness: &Harness, target: &ProbedFile) -> Schedule {
        let mut not_checked = Vec::new();
        let modes = [
            (StageName::NativeAllocator, "backend:native", vec![Cached, Pluggable]),
            (StageName::AsyncAllocator, "backend:cudaMallocAsync", vec![Async]),
            (StageName::ExpandableAllocator, "expandable_segments:True", vec![Expandable]),
        ];
        let modes = modes.into_iter().take(if target.recipe.has_c_calls() { usize::MAX } else { 1 });
        let mut stages: Vec<_> = modes
            .map(|(name, allocator, paths)| Stage { paths, ..self.stage(harness, name, allocator) })
            .collect();
        if self.devices == 0 {
            let lack =
                if self.interpreter.has_torch { "PyTorch has no GPU" } else { "PyTorch is not installed" };
            if !self.interpreter.has_torch {
                not_checked.push(format!("loading before and after PyTorch, since {lack}"));
            }
            not_checked.push(format!("allocations, launches and the recipe's calls, since {lack}"));
            let mut stage = self.stage(harness, StageName::Load, "backend:native");
            if !self.has_driver
                && target.subject.alone().brings(target.id, Transitive::Stem("libcuda".into()))
            {
                not_checked.push(format!("binding to a real {DRIVER_NAME}; the simulated one stood in"));
                stage.library_path.push(folder_of(&harness.workspace.simulated_driver()));
                stage.is_simulated = true;
            }
            stages = vec![stage];
        }
        if self.devices == 1 {
            not_checked.push("a second device, since there is one GPU".into());
        }
        Schedule { backend: HostKind::Python, host: self.describe(), stages, not_checked }
    }

    /// Why the wheel's tags do not allow this interpreter.
    pub fn incompatibility(&self, wheel: &Metadata) -> Option<String> {
        let ProbePython { version: [_, minor, _], implementation, free_threaded, machine, .. } =
            &self.interpreter;
        let family = if implementation == "cpython" { "cp" } else { "pp" };
        let own_abi = format!("cp3{minor}{}", if *free_threaded { "t" } else { "" });
        let fits = |tag: &Tag| {
            let is_for = |family: &str| tag.python.starts_with(&format!("{family}3"));
            tag.minors().contains(minor)
                && match tag.abi.as_str() {
                    "none" => is_for("py") || is_for(family),
                    "abi3" | "abi3t" => is_for(family) && *free_threaded == (tag.abi == "abi3t"),
                    abi => is_for(family) && (family != "cp" || abi.trim_end_matches(['m', 'd']) == own_abi),
                }
        };
        let machines = wheel.machines();
        let is_allowed =
            wheel.tags.iter().any(fits) && (machines.is_empty() || machines.contains(&machine.as_str()));
        let tag = wheel.tags.first().filter(|_| !is_allowed)?;
        Some(format!(
            "Python 3.{minor} on {machine} does not fit the wheel's tag {}-{}-{}; \
             pass --python one that does",
            tag.python, tag.abi, tag.platform
        ))
    }

    /// Whether an extension's file name is one that this interpreter imports.
    pub fn imports(&self, path: &str) -> bool {
        let name = file_name(path);
        name.find('.')
            .is_some_and(|dot| self.interpreter.suffixes.iter().any(|suffix| *suffix == name[dot..]))
    }

    /// Links in the folders of other installed packages that the wheel's search paths expect beside it.
    pub fn link_neighbours(&self, harness: &Harness, subject: DistView) -> io::Result<()> {
        let own = subject
            .package()
            .metadata
            .name
            .as_deref()
            .unwrap_or_default()
            .to_lowercase()
            .replace(['-', '.'], "_");
        let site = harness.workspace.site_packages();
        let is_own = |top: &str| {
            top != "nvidia" && (site.join(top).exists() || top.to_lowercase().split('.').next() == Some(&own))
        };
        let mut folders: BTreeSet<_> =
            subject.files().flat_map(|(id, _)| subject.alone().loader.neighbour_folders(id)).collect();
        folders.retain(|folder| !is_own(folder.split('/').next().unwrap_or_default()));
        for folder in folders {
            let (link, installed) = (
                site.join(&folder),
                self.interpreter.sites.iter().map(|site| site.join(&folder)).find(|path| path.is_dir()),
            );
            // A folder under an earlier link exists already, so nothing is ever written through one.
            let is_under_link = link.ancestors().any(Path::is_symlink);
            if let Some(installed) = installed.filter(|_| !link.exists() && !is_under_link) {
                std::fs::create_dir_all(folder_of(&link))?;
                std::os::unix::fs::symlink(installed, link)?;
            }
        }
        Ok(())
    }
}
