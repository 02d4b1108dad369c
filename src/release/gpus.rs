//! The GPUs that an input runs on.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::engine::resolve::DistView;
use crate::read::model::{File, by_build};
use crate::read::scan::cuda::libraries::products;
use crate::read::scan::cuda::{DeviceCode, Driver, Fit, Gpu, Version};

/// Worst first.
#[apply(choice)]
pub enum Support {
    No,
    Partly,
    Ptx,
    Native,
}

#[derive(Serialize)]
pub struct OnGpu {
    pub gpu: u32,
    pub names: &'static str,
    pub support: Support,
    /// The oldest that compiles the PTX which this GPU gets.
    pub driver: Option<String>,
    /// Where others run, the files that do not.
    pub failing_files: Vec<String>,
    /// The files of which only some objects run.
    pub partial_files: Vec<String>,
    /// The files that run wholly or partly. Of a family, only the best counts.
    #[serde(skip)]
    pub running_files: Vec<String>,
}

#[derive(Serialize)]
pub struct RunsOn {
    /// Empty without NVIDIA's kernels.
    pub nvidia: Vec<OnGpu>,
    pub amd: BTreeSet<String>,
    /// The files with device code whose targets cannot be told.
    pub unknown_files: Vec<String>,
    /// The files with kernels that were built with `-G`.
    pub debug_files: Vec<String>,
}

impl Support {
    pub fn word(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::Partly => "partly",
            Self::Ptx => "by PTX",
            Self::Native => "native",
        }
    }
}

impl RunsOn {
    pub fn of(subject: DistView) -> Self {
        let files = || subject.files().map(|(_, file)| file);
        let with_code = || files().filter_map(|file| Some((file, file.device_code()?)));
        let known = Vec::from_iter(
            with_code().filter(|(_, code)| code.has_known_targets() && code.with_kernels().next().is_some()),
        );
        let is_arm = files().any(|file| file.elf.machine == "aarch64");
        let is_unknown = |file: &&File| {
            file.device_code().is_some_and(|code| !code.has_known_targets())
                || file.hip.as_ref().is_some_and(|hip| hip.targets.is_empty())
        };
        let products = products(is_arm).filter(|_| !known.is_empty());
        Self {
            nvidia: products.map(|product| on_gpu(&known, Gpu(product.gpu), &product.names)).collect(),
            amd: files().flat_map(|file| &file.hip).flat_map(|hip| hip.targets.keys().cloned()).collect(),
            unknown_files: files().filter(is_unknown).map(|file| file.path.clone()).collect(),
            debug_files: with_code()
                .filter(|(_, code)| code.is_debug())
                .map(|(file, _)| file.path.clone())
                .collect(),
        }
    }
}

fn on_gpu(files: &[(&File, &DeviceCode)], gpu: Gpu, names: &'static str) -> OnGpu {
    // Files that are built for single GPUs are meant not to run on the others.
    let has_general = files.iter().any(|(_, code)| !code.is_specialised());
    let support = files.iter().map(|(file, code)| (*file, (of_file(code, gpu), code.is_specialised())));
    let (mut by_support, mut compiler) = (BTreeMap::<_, Vec<_>>::new(), None);
    for (file, ((support, needed), is_specialised)) in by_build(support).filter_map(|family| {
        family.into_iter().max_by_key(|(_, ((support, compiler), _))| (*support, Reverse(*compiler)))
    }) {
        if !is_specialised || (!has_general && support != Support::No) {
            by_support.entry(support).or_default().push(file.path.clone());
            compiler = compiler.max(needed);
        }
    }
    let support = match (by_support.keys().next(), by_support.len()) {
        (Some(Support::No), 2..) => Support::Partly,
        (worst, _) => worst.copied().unwrap_or(Support::No),
    };
    let failing_files =
        by_support.remove(&Support::No).filter(|_| support != Support::No).unwrap_or_default();
    let partial_files = by_support.get(&Support::Partly).cloned().unwrap_or_default();
    let (driver, running_files) =
        (compiler.map(|cuda| Driver::for_cuda(cuda).short()), by_support.into_values().flatten().collect());
    OnGpu { gpu: gpu.0, names, support, driver, failing_files, partial_files, running_files }
}

/// Also returns the CUDA version that must compile the PTX, where PTX is what runs.
fn of_file(code: &DeviceCode, gpu: Gpu) -> (Support, Option<Version>) {
    let Some(coverage) = code.coverage_of(gpu).filter(|coverage| coverage.main_runs) else {
        return (Support::No, None);
    };
    let fit = code.main_objects().iter().map(|object| object.fit(gpu)).max();
    let due = code
        .with_kernels()
        .filter(|object| fit == Some(Fit::Jit) || (!code.dispatches && !object.is_specialised()));
    let compiler = due.filter_map(|object| object.jit_needs(gpu)).max();
    match fit {
        _ if !coverage.failing.is_empty() => (Support::Partly, compiler),
        Some(Fit::Native) if compiler.is_none() => (Support::Native, None),
        Some(Fit::Native | Fit::Jit) => (Support::Ptx, compiler),
        // A desktop cubin on Tegra, which NVIDIA does not support.
        _ => (Support::No, None),
    }
}
