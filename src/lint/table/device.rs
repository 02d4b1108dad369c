//! Tables about device code, and the GPUs and drivers that it runs on.

use super::define::{Defined, Definition, FileContext};
use super::schema::Mark;
use crate::read::model::{Dotted, Expectations, FileId, texts};
use crate::read::scan::cuda::{Coverage, DeviceCode, Driver, Fit, Gpu, GpuHost, Object, Version};
use crate::support::brief;

/// Under `doctor`, a file that cannot load or is never chosen launches nothing, and one fault tells of all
/// that goes with a framework's wrong build.
fn is_in_use(at: FileContext) -> bool {
    let Some(installed) = at.context.installed.filter(|_| at.is_doctor()) else { return true };
    installed.would_load(at.id) && !at.imports().of_wrong_build.contains(&installed.id)
}

fn code_of(at: FileContext<'_>) -> Option<&DeviceCode> {
    at.file().device_code().filter(|code| code.may_have_kernels() && is_in_use(at))
}

fn other_files<'a>(at: FileContext<'a>) -> impl Iterator<Item = FileContext<'a>> {
    at.subject
        .files()
        .map(move |(id, _): (FileId, _)| FileContext { id, ..at })
        .filter(move |other| other.id != at.id)
}

pub fn kernel_of(objects: &[&Object]) -> Option<String> {
    let names = objects.iter().filter_map(|object| object.sample.kernel.as_deref());
    Some(brief([names.min_by_key(|name| name.len())?].into_iter()))
}

/// Whether another file of the input has kernels for a GPU.
pub fn others_cover(at: FileContext, gpu: Gpu) -> bool {
    other_files(at).filter_map(|other| code_of(other)?.coverage_of(gpu)).any(|coverage| coverage.main_runs)
}

pub fn device_object<'a>() -> Defined<'a> {
    let about = "The runnable device code of one translation unit.";
    let mut table = Definition::per_file("device-object", about, |at| {
        at.file().cuda.device_code.iter().flat_map(|code| code.objects.iter().flatten())
    });
    table.column("targets", "In the order of the file", |row| {
        texts(row.images.iter().map(|image| image.target))
    });
    table.column("toolkits", "The nvcc that built it", |row| texts(row.toolkits()));
    table.column("kernel", "One of its kernels, mangled; absent where it has none", |row| {
        row.sample.kernel.clone()
    });
    table.column("specialised", "It is built only for `a` and `f` targets", |row| row.is_specialised());
    table.done()
}

struct CodeOnGpu<'a> {
    gpu: Gpu,
    code: &'a DeviceCode,
    coverage: Option<Coverage<'a>>,
}

pub fn gpu_coverage<'a>() -> Defined<'a> {
    let about = "For a file with kernels, each GPU of `--cuda-arch`.";
    let mut table = Definition::per_file("gpu-coverage", about, |at| {
        let gpus = at.expect.gpus();
        let Some(code) = code_of(at) else { return Vec::new() };
        gpus.into_iter().map(|gpu| CodeOnGpu { gpu, code, coverage: code.coverage_of(gpu) }).collect()
    });
    table.table.follows_expectations = true;
    table.mark(|row| Mark::new("", "").on_hosts(row.at.expect, |host| host.gpu == Some(row.gpu)));
    table.column("gpu", "Such as 90", |row| row.gpu.0);
    table.column(
        "covered",
        "The file's main objects run on the GPU; absent where the targets are unknown",
        |row| Some(row.coverage.as_ref()?.main_runs),
    );
    table.column("disputed", "The GPU is a Tegra, and only desktop cubins run on it", |row| {
        row.code.main_objects().iter().map(|object| object.fit(row.gpu)).max() == Some(Fit::Disputed)
    });
    table.column("objects", "How many of its objects have kernels", |row| row.code.with_kernels().count());
    table.column(
        "uncovered",
        "How many objects with kernels do not run on the GPU, and are not specialised",
        |row| Some(row.coverage.as_ref()?.failing.len()),
    );
    table.column("kernel", "A kernel of one of the uncovered objects, demangled", |row| {
        kernel_of(&row.coverage.as_ref()?.failing)
    });
    table.column("others-covered", "Another file of the input runs on the GPU", |row| {
        others_cover(row.at, row.gpu)
    });
    table.done()
}

pub fn rocm_coverage<'a>() -> Defined<'a> {
    let about = "For a file with HIP code, each GPU of `--rocm-arch`.";
    let mut table = Definition::per_file("rocm-coverage", about, |at| {
        if at.file().hip.is_some() && is_in_use(at) { at.expect.amd_gpus() } else { Vec::new() }
    });
    table.table.follows_expectations = true;
    let runs = |at: FileContext, gpu| at.file().hip.as_ref()?.runs_on(gpu);
    table.column("gpu", "Such as `gfx942`", |row| row.to_string());
    table.column(
        "covered",
        "The file has code for the GPU; absent where the targets are unknown",
        move |row| runs(row.at, **row),
    );
    table.column(
        "sibling-covered",
        "A file whose path differs only in its numbers, such as a build for another ROCm, has code for the \
         GPU",
        move |row| {
            let mut builds = row.at.set().other_builds(row.at.id).map(|id| FileContext { id, ..row.at });
            builds.any(|other| runs(other, **row) == Some(true) && is_in_use(other))
        },
    );
    table.done()
}

struct DriverNeed {
    driver: Driver,
    runtime: Option<Version>,
    gpu: Option<Gpu>,
    /// For other than the main objects, how many.
    objects: Option<usize>,
    is_for_zstd: bool,
}

impl DriverNeed {
    fn of(driver: Driver) -> Self {
        Self { driver, runtime: None, gpu: None, objects: None, is_for_zstd: false }
    }

    fn concerns(&self, host: &GpuHost) -> bool {
        self.gpu.is_none() || self.gpu == host.gpu
    }

    fn oldest_driver(&self, expect: &Expectations) -> Option<Driver> {
        let hosts = expect.all_hosts().into_iter().filter(|host| self.concerns(host));
        hosts.filter_map(|host| host.driver).min_by_key(|driver| driver.cuda)
    }
}

pub fn driver_need<'a>() -> Defined<'a> {
    let about = "What makes a file need a driver of some age: its runtime, cubins that are compressed with \
                 zstd, or PTX that alone serves a GPU of `--cuda-arch`.";
    let mut table = Definition::per_file("driver-need", about, |at| {
        let all = || runtime_needs(at).into_iter().chain(zstd_need(at)).chain(ptx_needs(at));
        is_in_use(at).then(all).into_iter().flatten()
    });
    table.mark(|row| {
        let mark = match row.gpu {
            Some(Gpu(gpu)) => Mark::new("GPU", format!("sm_{gpu}")),
            None if row.is_for_zstd => Mark::new("uses", "zstd"),
            None => Mark::new("uses", "libcudart"),
        };
        mark.on_hosts(row.at.expect, |host| row.concerns(host) && host.lacks(row.driver.cuda))
    });
    table.column("cuda", "The CUDA that the driver must support", |row| Dotted(row.driver.cuda.to_string()));
    table.column("driver", "The oldest such driver, in words", |row| row.driver.to_string());
    table.column("flag", "The oldest such driver, as `--cuda-driver` takes it", |row| row.driver.short());
    table.column("allowed", "The oldest driver of the hosts that it concerns, in words", |row| {
        Some(row.oldest_driver(row.at.expect)?.to_string())
    });
    table.column("met", "That driver is new enough", |row| {
        Some(row.oldest_driver(row.at.expect)?.cuda >= row.driver.cuda)
    });
    table.column("runtime", "The runtime's major", |row| Some(row.runtime?.major));
    table.column("gpu", "The GPU that the PTX is for", |row| Some(row.gpu?.0));
    table.column("zstd", "The need is that of compressed cubins", |row| row.is_for_zstd);
    table.column(
        "some-objects",
        "How many objects need the newer driver, where the main objects do not",
        |row| row.objects,
    );
    table.column(
        "older-sibling",
        "Another file of the input has a runtime that `--cuda-driver` runs",
        |row| {
            let allowed = row.at.expect.oldest_driver().map(|driver| driver.cuda);
            let runs = |need: DriverNeed| Some(need.driver.cuda) <= allowed;
            other_files(row.at)
                .any(|other| runtime_needs(other).into_iter().any(runs) && zstd_need(other).is_none_or(runs))
        },
    );
    table.done()
}

/// Where no search for a static runtime was made or its major is unknown, the kernels' toolkit stands for it.
fn runtime_needs(at: FileContext) -> Vec<DriverNeed> {
    let need =
        |version| DriverNeed { runtime: Some(version), ..DriverNeed::of(Driver::for_runtime(version)) };
    at.alone().toolkits_to_run(at.id).into_iter().map(need).collect()
}

/// `None` also where the runtime asks for as much.
fn zstd_need(at: FileContext) -> Option<DriverNeed> {
    let (code, gpus, driver) = (code_of(at)?, at.expect.gpus(), Driver::for_zstd());
    let objects = (!code.needs_zstd(&gpus)).then(|| code.objects_that_need_zstd(&gpus));
    let is_telling =
        objects != Some(0) && runtime_needs(at).iter().all(|need| need.driver.cuda < driver.cuda);
    is_telling.then_some(DriverNeed { objects, is_for_zstd: true, ..DriverNeed::of(driver) })
}

fn ptx_needs(at: FileContext) -> Vec<DriverNeed> {
    let Some(code) = code_of(at) else { return Vec::new() };
    let mut needs = Vec::new();
    for gpu in at.expect.gpus() {
        let need =
            |cuda, objects| DriverNeed { gpu: Some(gpu), objects, ..DriverNeed::of(Driver::for_cuda(cuda)) };
        let running = code.main_objects().into_iter().filter(|object| object.fit(gpu) != Fit::Never);
        // `None`, which needs no compiler, is the least.
        let main = running.map(|object| object.jit_needs(gpu)).min().flatten();
        let due = code.with_kernels().filter(|object| !code.dispatches && !object.is_specialised());
        let newer: Vec<_> =
            due.filter_map(|object| object.jit_needs(gpu)).filter(|cuda| Some(*cuda) > main).collect();
        needs.extend(main.map(|cuda| need(cuda, None)));
        needs.extend(newer.iter().max().map(|cuda| need(*cuda, Some(newer.len()))));
    }
    needs
}
