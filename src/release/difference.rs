//! How two editions differ in what they need and run on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::gpus::{OnGpu, RunsOn, Support};
use super::needs::{Floor, Needs};
use super::snapshot::Snapshot;
use crate::read::model::texts;
use crate::read::scan::Vendor;
use crate::read::scan::hip::AmdTarget;
use crate::support::{LibraryName, first_few, grouped, stem_of};

#[apply(choice)]
pub enum Topic {
    Runtime,
    Rocm,
    Toolkit,
    Driver,
    Glibc,
    Libstdcxx,
    Cpu,
    Python,
    Torch,
    TorchAbi,
    TorchRange,
    Gpu,
    Library,
    Export,
}

#[derive(Clone, Serialize)]
pub struct Difference {
    pub topic: Topic,
    /// The GPU's target, the library or the function; otherwise the topic in words.
    pub subject: String,
    /// For one of NVIDIA's GPUs, its products.
    pub names: Option<&'static str>,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Someone who was served may no longer be.
    pub worse: bool,
    /// A file that shows the difference.
    pub file: Option<String>,
    #[serde(skip)]
    pub is_hook: bool,
}

/// For a member of the new release, its path in the old release.
pub type OldPaths<'a> = HashMap<&'a str, &'a str>;

impl Difference {
    fn new(topic: Topic, subject: &str, before: Option<String>, after: Option<String>) -> Self {
        Self {
            topic,
            subject: subject.into(),
            names: None,
            before,
            after,
            worse: false,
            file: None,
            is_hook: false,
        }
    }
}

pub fn differences(old: &Snapshot, new: &Snapshot, paths: &OldPaths) -> Vec<Difference> {
    let (before, after) = (&old.summary.needs, &new.summary.needs);
    let listed = |items: Vec<String>| Some(items.join(", ")).filter(|text| !text.is_empty());
    let mut all = vec![
        runtime(old, new, paths),
        Difference {
            worse: !before.rocm.is_subset(&after.rocm),
            ..Difference::new(Topic::Rocm, "ROCm", listed(texts(&before.rocm)), listed(texts(&after.rocm)))
        },
        Difference::new(
            Topic::Toolkit,
            "toolkit",
            listed(before.toolkits.clone()),
            listed(after.toolkits.clone()),
        ),
        floor(Topic::Driver, "driver", &before.driver, &after.driver),
        floor(Topic::Glibc, "glibc", &before.glibc, &after.glibc),
        floor(Topic::Libstdcxx, "GLIBCXX", &before.libstdcxx, &after.libstdcxx),
        floor(Topic::Cpu, "CPU level", &before.cpu, &after.cpu),
        Difference::new(Topic::Python, "Python", before.python.clone(), after.python.clone()),
        Difference::new(Topic::Torch, "PyTorch", before.torch.clone(), after.torch.clone()),
        Difference::new(
            Topic::TorchAbi,
            "_GLIBCXX_USE_CXX11_ABI",
            listed(texts(&before.torch_cxx11_abi)),
            listed(texts(&after.torch_cxx11_abi)),
        ),
    ];
    all.extend(torch_range(before, after));
    all.extend(gpus(&old.summary.runs_on, &new.summary.runs_on, paths));
    all.extend(libraries(before, after));
    all.extend(exports(old, new, paths));
    all.retain(|difference| difference.before != difference.after || difference.worse);
    all
}

/// The functions of a library that is gone are one difference. Each hook is one of its own.
fn exports(old: &Snapshot, new: &Snapshot, paths: &OldPaths) -> Vec<Difference> {
    let kept = BTreeSet::from_iter(paths.values().copied());
    let removed = |subject: &str, file: &str| Difference {
        worse: true,
        file: Some(file.into()),
        is_hook: old.hooks.contains(subject),
        ..Difference::new(Topic::Export, subject, Some("exported".into()), None)
    };
    let mut all = Vec::new();
    for (file, mut names) in
        grouped(old.interface.removed_in(&new.interface).into_iter().map(|(name, file)| (file, name)))
    {
        all.extend(names.extract_if(.., |name| old.hooks.contains(name)).map(|name| removed(&name, file)));
        if kept.contains(file) || names.len() < 2 {
            all.extend(names.iter().map(|name| removed(name, file)));
        } else {
            all.push(removed(&first_few(&names, 1), file));
        }
    }
    all
}

/// A further major beside the old ones takes nothing away, unless a file has moved to it.
fn runtime(old: &Snapshot, new: &Snapshot, paths: &OldPaths) -> Difference {
    let (before, after) = (&old.summary.needs, &new.summary.needs);
    let mut difference =
        Difference::new(Topic::Runtime, "CUDA runtime", before.runtime_words(), after.runtime_words());
    difference.worse = before.runtimes.keys().any(|major| !after.runtimes.contains_key(major));
    let mut paired = new
        .majors
        .iter()
        .filter_map(|(path, majors)| Some((path, old.majors.get(*paths.get(path.as_str())?)?, majors)));
    let moved = paired.find(|(_, was, is)| !was.is_empty() && !is.is_empty() && !was.is_subset(is));
    if let Some((path, was, is)) = moved.filter(|_| !difference.worse) {
        let words = |majors| Some(texts(majors).join(", "));
        difference = Difference {
            worse: true,
            file: Some(path.clone()),
            before: words(was),
            after: words(is),
            ..difference
        };
    }
    difference
}

fn floor(topic: Topic, subject: &str, before: &Option<Floor>, after: &Option<Floor>) -> Difference {
    let version = |floor: &Option<Floor>| floor.as_ref().map(|floor| floor.version.clone());
    Difference {
        worse: after.as_ref().map(|floor| &floor.rank) > before.as_ref().map(|floor| &floor.rank),
        file: after.as_ref().map(|floor| floor.file.clone()),
        ..Difference::new(topic, subject, version(before), version(after))
    }
}

/// `None` unless the index tells for both.
fn torch_range(old: &Needs, new: &Needs) -> Option<Difference> {
    let [before, after] = [old, new].map(|needs| needs.torch_range.as_ref()?.known.clone());
    let ((was, before), (is, after)) = before.zip(after)?;
    let difference = Difference::new(Topic::TorchRange, "PyTorch releases", Some(before), Some(after));
    Some(Difference { worse: !(was - is).is_empty(), ..difference })
}

fn gpus(old: &RunsOn, new: &RunsOn, paths: &OldPaths) -> Vec<Difference> {
    let mut sides = BTreeMap::<_, [Option<&OnGpu>; 2]>::new();
    for (side, runs_on) in [old, new].into_iter().enumerate() {
        runs_on
            .nvidia
            .iter()
            .for_each(|gpu| sides.entry((gpu.gpu, gpu.names)).or_default()[side] = Some(gpu));
    }
    let nvidia = |((gpu, names), [was, is]): ((u32, &'static str), [Option<&OnGpu>; 2])| {
        let [before, after] = [was, is].map(|side| side.map_or(Support::No, |gpu| gpu.support));
        let ran = |path: &&String| {
            was.zip(paths.get(path.as_str()))
                .is_some_and(|(was, old)| was.running_files.iter().any(|file| file == old))
        };
        let lost = is.and_then(|is| is.failing_files.iter().find(ran));
        let after = if lost.is_some() { Support::No } else { after };
        let difference = Difference::new(
            Topic::Gpu,
            &format!("sm_{gpu}"),
            Some(before.word().into()),
            Some(after.word().into()),
        );
        Difference { names: Some(names), worse: after < before, file: lost.cloned(), ..difference }
    };
    let [before, after] = [old, new].map(|side| Vec::from_iter(side.amd.iter().map(|id| AmdTarget::of(id))));
    let processors = BTreeSet::from_iter(before.iter().chain(&after).flat_map(AmdTarget::processors));
    let amd = processors.into_iter().map(|processor| {
        let [was, is] = [&before, &after].map(|code| AmdTarget::of(processor).is_served_by(code.iter()));
        let word = |runs| Some(if runs { Support::Native } else { Support::No }.word().into());
        Difference { worse: was && !is, ..Difference::new(Topic::Gpu, processor, word(was), word(is)) }
    });
    sides.into_iter().map(nvidia).chain(amd).collect()
}

fn libraries(old: &Needs, new: &Needs) -> Vec<Difference> {
    let [before, after] = [old, new].map(|needs| BTreeSet::from_iter(needs.libraries.values().flatten()));
    let mut gone = grouped(before.difference(&after).map(|name| (stem_of(name), *name)));
    let has_moved = |vendor| match vendor {
        Vendor::Nvidia => old.runtimes.keys().any(|major| !new.runtimes.contains_key(major)),
        Vendor::Amd => !old.rocm.is_subset(&new.rocm),
    };
    let mut all = Vec::new();
    for name in after.difference(&before) {
        let library = LibraryName::parse(name);
        let replaced = gone.get_mut(library.stem).and_then(Vec::pop).cloned();
        // The toolkit's libraries move with the runtime, which is one change.
        let follows_runtime = replaced.is_some()
            && Vendor::ALL
                .into_iter()
                .any(|vendor| has_moved(vendor) && !vendor.toolkits_of(&library).is_empty());
        all.push(Difference {
            worse: !follows_runtime,
            ..Difference::new(Topic::Library, name, replaced, Some((*name).clone()))
        });
    }
    all.extend(
        gone.into_values()
            .flatten()
            .map(|name| Difference::new(Topic::Library, name, Some(name.clone()), None)),
    );
    all
}
