//! One wheel of a release, in the terms in which it is set beside the others.

use std::collections::{BTreeMap, BTreeSet};

use super::gpus::{RunsOn, Support};
use super::interface::is_own_library;
use super::needs::Needs;
use super::pairing::member_key;
use crate::engine::resolve::DistView;
use crate::read::input::{Metadata, SITE_PACKAGES};
use crate::read::model::module::split_name;
use crate::read::scan::Vendor;
use crate::support::{LibraryName, file_name};

#[apply(choice)]
pub enum Aspect {
    BackEnd,
    Module,
    Runtime,
    Gpu,
    TorchAbi,
    TorchRelease,
    Library,
}

pub struct Build {
    pub input: String,
    pub metadata: Metadata,
    pub needs: Needs,
    pub runs_on: RunsOn,
    pub compressed_size: Option<u64>,
    pub(super) back_ends: BTreeSet<Vendor>,
    /// Its own modules and libraries, by their paths without versions and tags.
    pub(super) members: BTreeMap<String, OwnLibrary>,
}

pub(super) struct OwnLibrary {
    pub is_module: bool,
    pub vendors: Vec<Vendor>,
}

impl Build {
    pub fn of(subject: DistView) -> Self {
        let (package, mut members) = (subject.package(), BTreeMap::new());
        let mut back_ends = BTreeSet::new();
        for (_, file) in subject.files() {
            let vendors = Vec::from_iter(Vendor::ALL.into_iter().filter(|vendor| vendor.is_used_by(file)));
            back_ends.extend(&vendors);
            if is_own_library(file) {
                let path =
                    file.installed.strip_prefix(SITE_PACKAGES).unwrap_or(&file.path).trim_start_matches('/');
                let key = member_key(&without_python(path, &package.metadata));
                members.insert(key, OwnLibrary { is_module: split_name(path).is_some(), vendors });
            }
        }
        Self {
            input: package.name.clone(),
            metadata: package.metadata.clone(),
            needs: Needs::of(subject),
            runs_on: RunsOn::of(subject),
            compressed_size: package.compressed_size(),
            back_ends,
            members,
        }
    }

    /// The project with its version and variant, as the file name has them.
    pub fn release(&self) -> String {
        let Some(project) = self.metadata.project() else { return file_name(&self.input).into() };
        let words = match &self.metadata.file_name {
            Some(name) => [Some(&name.version), name.build_tag.as_ref(), name.variant_label.as_ref()],
            None => [self.metadata.version.as_ref(), None, None],
        };
        words.into_iter().flatten().fold(project, |all, word| all + " " + word)
    }

    /// Such as `cp312`, `cp313t` or `cp39-abi3`.
    pub fn python(&self) -> String {
        let words = self.metadata.tags.iter().map(|tag| match tag.abi.as_str() {
            "none" => tag.python.clone(),
            abi if abi.starts_with("abi") => format!("{}-{abi}", tag.python),
            abi => abi.into(),
        });
        Vec::from_iter(BTreeSet::from_iter(words)).join(".")
    }

    /// The machine, and the kind of tag where it is not manylinux: auditwheel changes what a wheel needs.
    pub fn platform(&self) -> String {
        let machines = self.metadata.machines().join(".");
        match self.metadata.glibc() {
            Some(_) => machines,
            None if self.metadata.is_musl() => format!("musllinux_{machines}"),
            None => self.metadata.platforms().join("."),
        }
    }

    /// Whether the vendor's toolkit is released for its platform.
    pub(super) fn could_use(&self, vendor: Vendor) -> bool {
        let is_listed = |machine: &&str| vendor.platform().machines.iter().any(|listed| listed == machine);
        !self.metadata.is_musl() && self.metadata.machines().iter().all(is_listed)
    }

    /// What it has of an aspect, each as words that follow "has".
    pub(super) fn items(&self, aspect: Aspect) -> BTreeSet<String> {
        let needs = &self.needs;
        match aspect {
            Aspect::BackEnd => self.back_ends.iter().map(|vendor| back_end_words(*vendor)).collect(),
            Aspect::Module => self.members.keys().cloned().collect(),
            Aspect::Runtime => (needs.runtimes.keys().map(|major| format!("CUDA {major}")))
                .chain(needs.rocm.iter().map(|major| format!("ROCm {major}")))
                .collect(),
            Aspect::Gpu => {
                let nvidia = self.runs_on.nvidia.iter().filter_map(|each| match each.support {
                    Support::No => None,
                    Support::Native => Some(format!("sm_{}", each.gpu)),
                    other => Some(format!("sm_{} ({})", each.gpu, other.word())),
                });
                nvidia.chain(self.runs_on.amd.iter().cloned()).collect()
            }
            Aspect::TorchAbi => {
                let is_stable = needs.torch_range.as_ref().map(|range| range.stable_abi);
                let kind =
                    is_stable.map(|is_stable| if is_stable { "the stable ABI" } else { "the C++ interface" });
                let strings = needs.torch_cxx11_abi.iter().map(|abi| format!("_GLIBCXX_USE_CXX11_ABI={abi}"));
                strings.chain(kind.map(Into::into)).collect()
            }
            Aspect::TorchRelease => needs
                .torch_range
                .iter()
                .flat_map(|range| &range.resolves_on)
                .map(|minor| format!("torch {minor}"))
                .collect(),
            Aspect::Library => {
                needs.libraries.values().flatten().map(|name| self.library_key(name)).collect()
            }
        }
    }

    /// A toolkit's libraries move with its runtime, which is an aspect of its own.
    fn library_key(&self, name: &str) -> String {
        let library = LibraryName::parse(name);
        match Vendor::ALL.iter().any(|vendor| !vendor.toolkits_of(&library).is_empty()) {
            true => format!("{}.so", library.stem),
            false => without_python(name, &self.metadata),
        }
    }
}

pub(super) fn back_end_words(vendor: Vendor) -> String {
    format!("{} code", vendor.platform().name)
}

/// A name such as `libboost_python312.so` differs between wheels that are alike.
fn without_python(name: &str, metadata: &Metadata) -> String {
    let Some(minor) = metadata.tags.first().map(|tag| *tag.minors().start()) else { return name.into() };
    let spellings =
        ["t", ""].into_iter().flat_map(|end| [".", "_", ""].map(|dot| format!("3{dot}{minor}{end}")));
    spellings.fold(name.into(), |name, spelling| name.replace(&spelling, "3X"))
}
