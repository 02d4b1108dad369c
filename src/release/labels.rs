//! The labels in a wheel's name, beside what its files show.

use std::collections::BTreeSet;

use crate::engine::imports::WholeCode;
use crate::engine::provider::torch::{ReleaseSet, string_import};
use crate::engine::resolve::{DistView, TorchRange};
use crate::read::model::{Claim, File, Label, Variant, texts};
use crate::read::scan::Vendor;

pub struct HeldLabel {
    pub label: Label,
    /// `None` where the files do not tell.
    pub fits: Option<bool>,
    /// Where the major fits, whether a toolkit of the label's minor built some kernels.
    pub minor_fits: Option<bool>,
    /// What the files are built for. `None` where they have nothing of the kind.
    pub found: Option<String>,
}

pub fn labels(subject: DistView) -> Vec<HeldLabel> {
    let hold = |label: Label| {
        let (fits, found) = match &label.claim {
            Claim::Toolkit { vendor, major, .. } => toolkit(subject, *vendor, *major),
            Claim::Cpu => cpu(subject),
            Claim::Torch(minors) => torch(subject, minors).unzip(),
            Claim::Cxx11Abi(is_on) => string_abi(subject, *is_on).unzip(),
        };
        let (minor_fits, by_minor) = minor(subject, &label.claim).filter(|_| fits == Some(true)).unzip();
        HeldLabel { label, fits, minor_fits, found: by_minor.or(found) }
    };
    Variant::of(&subject.package().metadata).labels.into_iter().map(hold).collect()
}

fn majors(subject: DistView, vendor: Vendor) -> BTreeSet<u32> {
    subject.files().flat_map(|(id, _)| subject.alone().majors(id, vendor)).collect()
}

/// `None` where no file uses the vendor.
fn toolkit_words(subject: DistView, vendor: Vendor) -> Option<String> {
    let words = format!("{} {}", vendor.platform().name, texts(majors(subject, vendor)).join(" and "));
    subject.files().any(|(_, file)| vendor.is_used_by(file)).then(|| words.trim_end().into())
}

/// One build that fits is enough, since a wheel may ship several and pick at run time.
fn toolkit(subject: DistView, vendor: Vendor, major: u32) -> (Option<bool>, Option<String>) {
    let majors = majors(subject, vendor);
    if !majors.is_empty() {
        let words = format!("{} {}", vendor.platform().name, texts(&majors).join(" and "));
        return (Some(majors.contains(&major)), Some(words));
    }
    let opens = |file: &File| {
        let mut stems = file.library_names().opened().into_iter().filter_map(|name| name.split('.').next());
        stems.any(|stem| vendor.library(stem).is_some())
    };
    let may_use = subject.files().any(|(_, file)| vendor.is_used_by(file) || opens(file))
        || WholeCode::of(subject.alone(), subject.id).may_load(|stem| vendor.library(stem).is_some());
    ((!may_use).then_some(false), Vendor::ALL.into_iter().find_map(|other| toolkit_words(subject, other)))
}

fn minor(subject: DistView, claim: &Claim) -> Option<(bool, String)> {
    let Claim::Toolkit { vendor: Vendor::Nvidia, major, minor: Some(minor) } = *claim else { return None };
    let codes = subject.files().filter_map(|(_, file)| file.device_code());
    let toolkits = codes.flat_map(|code| &code.toolkits).filter(|toolkit| toolkit.major == major);
    let known = BTreeSet::from_iter(toolkits.filter(|toolkit| toolkit.minor.is_some()));
    let fits = known.iter().any(|toolkit| toolkit.minor == Some(minor));
    (!known.is_empty()).then(|| (fits, format!("CUDA {}", texts(known).join(" and "))))
}

/// A file for a GPU beside its build for the CPU is an option.
fn cpu(subject: DistView) -> (Option<bool>, Option<String>) {
    let is_due = |vendor: &Vendor| {
        subject.files().any(|(id, file)| vendor.is_used_by(file) && !subject.set().has_cpu_build(id))
    };
    let found = Vendor::ALL.into_iter().find(is_due).and_then(|vendor| toolkit_words(subject, vendor));
    (Some(found.is_none()), found)
}

fn torch(subject: DistView, minors: &[String]) -> Option<(bool, String)> {
    let range = TorchRange::of(subject.alone(), subject.id)?;
    let named = minors.iter().map(|minor| ReleaseSet::with_version(minor)).reduce(|a, b| a | b)?.some()?;
    let (words, resolving) = (range.built_for_words()?, range.resolving());
    let admitted = resolving.preferring(range.admitted().unwrap_or_default());
    Some((!(admitted & named).is_empty(), words))
}

fn string_abi(subject: DistView, is_on: bool) -> Option<(bool, String)> {
    let imports = subject.files().flat_map(|(_, file)| file.elf.symbols.imports().filter_map(string_import));
    let settings = BTreeSet::from_iter(imports.map(|import| import.is_cxx11));
    Some((settings.contains(&is_on), format!("_GLIBCXX_USE_CXX11_ABI={}", u8::from(*settings.first()?))))
}
