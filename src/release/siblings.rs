//! The wheels of a release that differ from the rest.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::build::{Aspect, Build, back_end_words};
use crate::support::{file_name, first_few, grouped};

const SHOWN: usize = 6;

/// One way in which a wheel differs from its siblings. The JSON keys are released, and must not change.
#[derive(Serialize)]
pub struct Oddity {
    pub input: String,
    pub aspect: Aspect,
    pub lacks: Vec<String>,
    pub adds: Vec<String>,
    /// The siblings are for another platform, and every wheel of this one's differs so.
    pub across_platforms: bool,
    /// The whole difference, as a sentence without its full stop.
    pub text: String,
    /// The place of the wheel among the builds.
    #[serde(skip)]
    pub build: usize,
}

type NumberedBuild<'a> = (usize, &'a Build);

/// In the order of the builds.
pub fn oddities(builds: &[Build]) -> Vec<Oddity> {
    // A release has only well-formed names, and each once.
    let is_due = |(_, build): &NumberedBuild| {
        build.metadata.file_name.is_some() && !build.metadata.machines().is_empty()
    };
    let wheels = builds.iter().enumerate().filter(is_due).unique_by(|(_, build)| file_name(&build.input));
    let mut all = Vec::new();
    for release in grouped(wheels.map(|wheel| (wheel.1.release(), wheel))).into_values() {
        let platforms = grouped(release.into_iter().map(|wheel| (wheel.1.platform(), wheel)));
        let usual = Vec::from_iter(platforms.into_values().map(|wheels| within_platform(wheels, &mut all)));
        all.extend(usual.iter().filter_map(|wheels| across_platforms(wheels, &usual)));
    }
    all.sort_by_key(|oddity| oddity.build);
    all
}

/// Returns the wheels that have the usual back ends and members.
fn within_platform<'a>(mut wheels: Vec<NumberedBuild<'a>>, all: &mut Vec<Oddity>) -> Vec<NumberedBuild<'a>> {
    // All else follows from a missing back end, so such a wheel is compared no further.
    wheels = compare(&wheels, Aspect::BackEnd, all);
    let usual = compare(&wheels, Aspect::Module, all);
    for aspect in [Aspect::Runtime, Aspect::Gpu, Aspect::TorchAbi, Aspect::TorchRelease, Aspect::Library] {
        compare(&wheels, aspect, all);
    }
    usual
}

/// Returns the wheels with the usual value: the most common, and of equally common ones the best for users.
fn compare<'a>(
    wheels: &[NumberedBuild<'a>],
    aspect: Aspect,
    all: &mut Vec<Oddity>,
) -> Vec<NumberedBuild<'a>> {
    let by_items = grouped(wheels.iter().map(|wheel| (wheel.1.items(aspect), *wheel)));
    let merit = |items: &BTreeSet<String>| match aspect {
        Aspect::Library => (usize::MAX - items.len(), 0),
        // A GPU that is not served natively has a remark in brackets.
        _ => (items.len(), items.iter().filter(|item| !item.ends_with(')')).count()),
    };
    let Some((usual, others)) = by_items.iter().max_by_key(|(items, wheels)| (wheels.len(), merit(items)))
    else {
        return Vec::new();
    };
    let others_words = wheels_words(others, &others[0].1.platform());
    for (items, wheels) in by_items.iter().filter(|(items, _)| differs(aspect, items, usual)) {
        let [lacks, adds] = [usual - items, items - usual].map(Vec::from_iter);
        let difference = words(aspect, &lacks, &adds);
        all.extend(wheels.iter().map(|(place, build)| Oddity {
            input: build.input.clone(),
            aspect,
            text: format!("the {} wheel {difference}, unlike {others_words}", build.python()),
            lacks: lacks.clone(),
            adds: adds.clone(),
            across_platforms: false,
            build: *place,
        }));
    }
    others.clone()
}

fn differs(aspect: Aspect, own: &BTreeSet<String>, usual: &BTreeSet<String>) -> bool {
    match aspect {
        // Which imports a compiler leaves varies, and with them the releases that have all.
        Aspect::TorchRelease => !own.is_empty() && !usual.is_empty() && own.is_disjoint(usual),
        // A file shows its string ABI only if some import has a string.
        Aspect::TorchAbi => !own.is_subset(usual) && !usual.is_subset(own),
        _ => own != usual,
    }
}

/// A toolkit that is not released for a platform is not missing there, nor is a module that uses it.
fn across_platforms(wheels: &[NumberedBuild], platforms: &[Vec<NumberedBuild>]) -> Option<Oddity> {
    let (place, own) = *wheels.first()?;
    let lacking = |aspect, other: &Build| -> Vec<String> {
        if aspect == Aspect::BackEnd {
            let vendors = other.back_ends.difference(&own.back_ends).filter(|vendor| own.could_use(**vendor));
            return vendors.map(|vendor| back_end_words(*vendor)).collect();
        }
        let due = other.members.iter().filter(|(path, member)| {
            member.is_module
                && !own.members.contains_key(*path)
                && !is_for_one_cpu(path)
                && member.vendors.iter().all(|vendor| own.could_use(*vendor))
        });
        due.map(|(path, _)| path.clone()).collect()
    };
    let mut tried = [Aspect::BackEnd, Aspect::Module].into_iter().flat_map(|aspect| {
        platforms
            .iter()
            .rev()
            .filter_map(move |others| Some((aspect, others, lacking(aspect, others.first()?.1))))
    });
    let (aspect, others, lacks) = tried.find(|(.., lacks)| !lacks.is_empty())?;
    let each = if wheels.len() > 1 { "every" } else { "the" };
    let (difference, others) = (words(aspect, &lacks, &[]), wheels_words(others, &others[0].1.platform()));
    Some(Oddity {
        input: own.input.clone(),
        aspect,
        text: format!("{each} {} wheel {difference}, unlike {others}", own.platform()),
        lacks,
        adds: Vec::new(),
        across_platforms: true,
        build: place,
    })
}

fn is_for_one_cpu(path: &str) -> bool {
    const WORDS: [&str; 10] = ["avx", "sse", "amx", "x86", "amd64", "neon", "sve", "arm", "aarch64", "vsx"];
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    words.any(|word| WORDS.iter().any(|start| word.to_ascii_lowercase().starts_with(start)))
}

fn wheels_words(wheels: &[NumberedBuild], platform: &str) -> String {
    let pythons = Vec::from_iter(BTreeSet::from_iter(wheels.iter().map(|(_, build)| build.python())));
    format!("the {platform} wheel{} for {}", if wheels.len() > 1 { "s" } else { "" }, first_few(&pythons, 3))
}

fn words(aspect: Aspect, lacks: &[String], adds: &[String]) -> String {
    let (has, has_not) = match aspect {
        Aspect::BackEnd | Aspect::Module => ("has", "lacks"),
        Aspect::Gpu => ("runs on", "does not run on"),
        Aspect::Runtime | Aspect::TorchAbi => ("uses", "does not use"),
        Aspect::TorchRelease => ("loads on", "does not load on"),
        Aspect::Library => ("needs", "does not need"),
    };
    let [lacks, adds] = [lacks, adds].map(|items| first_few(items, SHOWN));
    match (lacks.is_empty(), adds.is_empty()) {
        (_, true) => format!("{has_not} {lacks}"),
        (true, _) => format!("{has} {adds}"),
        _ => format!("{has} {adds} in place of {lacks}"),
    }
}
