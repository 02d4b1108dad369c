//! Tables about what `--probe` saw. Without that flag they are empty.

use std::collections::{BTreeMap, BTreeSet};

use super::define::{Defined, Definition, FileContext};
use super::device::{kernel_of, others_cover};
use super::schema::Mark;
use crate::engine::provider::torch;
use crate::probe::{HostKind, Kernels, ProbeRun, undefined_symbol};
use crate::read::scan::cuda::{Coverage, Gpu, libraries};
use crate::support::{demangle, file_name};

/// Something that one run saw.
struct Seen<'a, T> {
    backend: HostKind,
    run: &'a ProbeRun,
    what: T,
}

fn seen<'a, List: IntoIterator>(
    at: FileContext<'a>,
    list: fn(&'a ProbeRun) -> List,
) -> Vec<Seen<'a, List::Item>> {
    let mut rows = Vec::new();
    for probed in at.context.probes.iter().filter(|probed| probed.file == at.file().path) {
        for run in &probed.runs {
            rows.extend(list(run).into_iter().map(|what| Seen { backend: probed.backend, run, what }));
        }
    }
    rows
}

fn setting_columns<'a, T: 'a>(table: &mut Definition<'a, Seen<'a, T>>) {
    table.column("backend", "What played the host", |row| row.backend);
    table.column("order", "The load order", |row| row.run.order);
}

fn runtimes(run: &ProbeRun) -> BTreeSet<&str> {
    run.runtimes().map(|runtime| runtime.path.as_str()).collect()
}

pub fn run<'a>() -> Defined<'a> {
    let about = "One child process that loaded the file.";
    let mut table = Definition::per_file("probe-run", about, |at| seen(at, |_| [()]));
    setting_columns(&mut table);
    table.column("rounds", "The round trips that were completed", |row| u32::from(row.run.rounds));
    table.column("runtimes", "The shared runtimes that got mapped", |row| runtimes(row.run));
    table.column("runtime-major-count", "The number of majors among `runtimes`", |row| {
        BTreeSet::from_iter(row.run.runtimes().filter_map(|runtime| runtime.major)).len()
    });
    for (name, about, by_host) in [
        ("host-runtimes", "The runtimes that the host maps even without the library", true),
        ("own-runtimes", "The runtimes that the library adds", false),
    ] {
        table.column(name, about, move |row| {
            BTreeSet::from_iter(
                row.run.runtimes().filter(|each| each.by_host == by_host).map(|each| each.path.as_str()),
            )
        });
    }
    table.column("adds-major", "The library adds a runtime major that the host does not have", |row| {
        let is_hosts = |major| row.run.runtimes().any(|runtime| runtime.by_host && runtime.major == major);
        row.run.runtimes().any(|runtime| runtime.major.is_some() && !is_hosts(runtime.major))
    });
    table.done()
}

pub fn failure<'a>() -> Defined<'a> {
    let about = "The step at which a run went wrong.";
    let mut table = Definition::per_file("probe-failure", about, |at| seen(at, |run| &run.failures));
    setting_columns(&mut table);
    table.column("kind", "What happened", |row| row.what.kind);
    table.column("class", "The group that `kind` belongs to", |row| row.what.kind.class());
    table.column("step", "What the child was doing", |row| row.what.step.as_str());
    table.column("detail", "The error message of the loader, the host or the probe", |row| {
        row.what.detail.as_str()
    });
    table.column("symbol", "The symbol that `detail` names as undefined, demangled", |row| {
        let name = undefined_symbol(&row.what.detail)?;
        Some(demangle(name.as_bytes()).unwrap_or(name.into()))
    });
    table.column("symbol-owner", "Its library, by its prefix: `libtorch`, or one of NVIDIA's", |row| {
        let name = undefined_symbol(&row.what.detail)?.as_bytes();
        let nvidia = || Some(libraries::owner_of_symbol(name)?.stem.as_str());
        torch::API.has_cxx_symbol(name).then_some("libtorch").or_else(nvidia)
    });
    table.column("runtimes", "The shared runtimes that were mapped", |row| runtimes(row.run));
    table.column("runtime-count", "The number of `runtimes`", |row| row.run.runtimes().count());
    let about = "The hooks that a file calls itself, where the loader has bound that call to another file";
    table.column("bypassed-hooks", about, |row| {
        BTreeSet::from_iter(row.run.bypassed_hooks.iter().map(|each| each.symbol.as_str()))
    });
    table.column("bypassed-for", "That other file", |row| {
        Some(file_name(&row.run.bypassed_hooks.first()?.target))
    });
    table.done()
}

pub fn mapped<'a>() -> Defined<'a> {
    let about = "One of NVIDIA's files that a run mapped.";
    let mut table = Definition::per_file("probe-mapped", about, |at| seen(at, |run| &run.mapped));
    table.mark(|row| Mark::new("mapped", file_name(&row.what.path)));
    table.column("order", "The load order", |row| row.run.order);
    table.column("path", "Where it came from", |row| row.what.path.as_str());
    table.column("nvidia", "What it is", |row| row.what.nvidia);
    table.column("major", "A runtime's major", |row| row.what.major);
    table.done()
}

struct RuntimeUser<'a> {
    path: &'a str,
    /// Each runtime, with the first import that is bound to it.
    runtimes: BTreeMap<&'a str, &'a str>,
}

fn importers(run: &ProbeRun) -> Vec<RuntimeUser<'_>> {
    let mut importers = BTreeMap::<_, BTreeMap<_, _>>::new();
    for binding in run.bindings.iter().filter(|binding| binding.is_runtime) {
        importers.entry(&*binding.importer).or_default().entry(&*binding.target).or_insert(&*binding.symbol);
    }
    importers.into_iter().map(|(path, runtimes)| RuntimeUser { path, runtimes }).collect()
}

pub fn binding<'a>() -> Defined<'a> {
    let about = "For each file of the input that a run mapped, the runtimes that its imports are bound to.";
    let mut table = Definition::per_file("probe-binding", about, |at| seen(at, importers));
    table.column("order", "The load order", |row| row.run.order);
    table.column("importer", "The file whose imports these are", |row| row.what.path);
    table.column("runtimes", "Each runtime, with one import that is bound to it", |row| {
        Vec::from_iter(row.what.runtimes.iter().map(|(runtime, symbol)| format!("{runtime} (as {symbol})")))
    });
    table.column("runtime-count", "The number of `runtimes`", |row| row.what.runtimes.len());
    table.done()
}

pub fn hook<'a>() -> Defined<'a> {
    let about = "An allocation path of the host, in a run of a library that has a usage counter.";
    let mut table = Definition::per_file("probe-hook", about, |at| seen(at, |run| &run.hooks));
    setting_columns(&mut table);
    table.column("path", "How the host allocated", |row| row.what.path);
    table.column("required", "The recipe lists it under `hooks`", |row| row.what.required);
    table.column("seen", "The counter rose for every such allocation", |row| row.what.seen);
    table.done()
}

pub fn kernels<'a>() -> Defined<'a> {
    let about = "A real GPU that was made to load each of the file's objects with kernels.";
    let mut table = Definition::per_file("probe-kernels", about, kernel_loads);
    table.column("gpu", "Such as 90", |row| row.0.gpu);
    table.column("objects", "How many objects the GPU was given", |row| row.0.objects);
    table.column("loaded", "It loaded the file's main objects", |row| row.1.main_runs);
    table.column("refused", "How many objects the driver refused, not counting specialised ones", |row| {
        row.1.failing.len()
    });
    table.column("errors", "The driver's answers", |row| {
        let is_due = |offset| {
            row.1.failing.is_empty() || row.1.failing.iter().any(|object| object.bytes.start == offset)
        };
        BTreeSet::from_iter(
            row.0.refusals.iter().filter(|each| is_due(each.offset)).map(|each| each.error.as_str()),
        )
    });
    table.column("kernel", "A kernel of one of the refused objects, demangled", |row| {
        kernel_of(&row.1.failing)
    });
    table.column("others-covered", "Another file of the input runs on it", |row| {
        others_cover(row.at, Gpu(row.0.gpu))
    });
    table.done()
}

fn kernel_loads(at: FileContext<'_>) -> Vec<(&Kernels, Coverage<'_>)> {
    let Some(code) = &at.file().cuda.device_code else { return Vec::new() };
    let loads = at
        .context
        .probes
        .iter()
        .flat_map(|probed| &probed.kernels)
        .filter(|load| load.file == at.file().path);
    let loaded = |load: &Kernels| {
        code.coverage(|object| load.refusals.iter().all(|each| each.offset != object.bytes.start))
    };
    loads.map(|load| (load, loaded(load))).collect()
}
