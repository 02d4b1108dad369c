//! Tables about what `--probe` saw. Without that flag they are empty.

use std::collections::{BTreeMap, BTreeSet};

use super::{Mark, View};
use crate::model::FileId;
use crate::probe::Run;
use crate::support::pattern::file_name;

table! {
    RUN = "probe-run" per File, "One child process that loaded the file.";
    for (backend, run) in |view, index| runs(view, index);
    {
        "backend": Text["gpu", "simulated", "python"] = backend, "What played the host";
        "order": Text["host-first", "library-first"] = run.order.name(), "The load order";
        "rounds": Integer = u32::from(run.rounds), "The round trips that were completed";
        "runtimes": Texts = runtimes(run), "The shared runtimes that got mapped";
        "runtime-major-count": Integer = run.runtimes().filter_map(|runtime| runtime.major).collect::<BTreeSet<_>>().len(), "How many majors those are";
    }
}

table! {
    FAILURE = "probe-failure" per File, "The step at which a run went wrong.";
    for (backend, run, failure) in |view, index| {
        runs(view, index).flat_map(|(backend, run)| run.failures.iter().map(move |failure| (backend, run, failure)))
    };
    {
        "backend": Text["gpu", "simulated", "python"] = backend, "What played the host";
        "order": Text["host-first", "library-first"] = run.order.name(), "The load order";
        "kind": Text["load", "start", "signal", "exit", "timeout", "native-error", "cuda-error", "wrong-bytes", "wrong-usage", "wrong-device", "leak", "misuse"] = failure.kind, "What happened";
        "step": Text = &failure.step, "What the child was doing";
        "detail": Text = &failure.detail, "The words of the loader, the host or the probe";
        "runtimes": Texts = runtimes(run), "The shared runtimes that were mapped";
        "runtime-count": Integer = run.runtimes().count(), "How many those are";
    }
}

table! {
    MAPPED = "probe-mapped" per File, "One of NVIDIA's files that a run mapped.";
    for (order, mapped) in |view, index| runs(view, index).flat_map(|(_, run)| run.mapped.iter().map(|mapped| (run.order, mapped)));
    mark Mark::new("mapped", file_name(&mapped.path));
    {
        "order": Text["host-first", "library-first"] = order.name(), "The load order";
        "path": Text = &mapped.path, "Where it came from";
        "nvidia": Text["runtime", "driver", "stub"] = mapped.nvidia, "What it is";
        "major": Integer = mapped.major, "A runtime's major";
    }
}

table! {
    BINDING = "probe-binding" per File, "For each file of the input that a run mapped, the runtimes that its imports are bound to.";
    for (order, importer, targets) in |view, index| runs(view, index).flat_map(|(_, run)| {
        let mut importers = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for binding in run.bindings.iter().filter(|binding| binding.is_runtime) {
            importers.entry(&binding.importer).or_default().entry(&binding.target).or_default().push(&binding.symbol);
        }
        importers.into_iter().map(|(importer, targets)| (run.order, importer, targets))
    });
    {
        "order": Text["host-first", "library-first"] = order.name(), "The load order";
        "importer": Text = importer, "The file whose imports these are";
        "runtimes": Texts = targets.iter().map(|(target, symbols)| format!("{target} (as {})", symbols[0])).collect::<Vec<_>>(), "Each runtime, with one import that is bound to it";
        "runtime-count": Integer = targets.len(), "How many those are";
    }
}

table! {
    HOOK = "probe-hook" per File, "An allocation path of the host, in a run of a library that has a usage counter.";
    for (backend, order, hook) in |view, index| {
        runs(view, index).flat_map(|(backend, run)| run.hooks.iter().map(move |hook| (backend, run.order, hook)))
    };
    {
        "backend": Text["gpu", "simulated", "python"] = backend, "What played the host";
        "order": Text["host-first", "library-first"] = order.name(), "The load order";
        "path": Text["cudaMalloc", "cudaMallocAsync", "expandable-segments", "pluggable-allocator"] = hook.path.name(), "How the host allocated";
        "required": Bool = hook.required, "The recipe lists it under `hooks`";
        "seen": Bool = hook.seen, "The counter rose for every such allocation";
    }
}

fn runs<'a>(view: &'a View<'a>, index: FileId) -> impl Iterator<Item = (&'static str, &'a Run)> {
    let probes = view.known.probes.iter().filter(move |probed| probed.file == view.file(index).path);
    probes.flat_map(|probed| probed.runs.iter().map(|run| (probed.backend, run)))
}

fn runtimes(run: &Run) -> BTreeSet<&String> {
    run.runtimes().map(|runtime| &runtime.path).collect()
}
