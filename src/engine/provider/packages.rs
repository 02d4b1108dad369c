//! Looks up the packages whose data says which libraries they supply.

use std::sync::LazyLock;

use crate::read::package_data::{Api, Supplier, suppliers};
use crate::read::requirements::{Versions, series};
pub use crate::read::scan::cuda::libraries::wheel_toolkits as toolkits;

/// Looks a package up by its normalised name, without the toolkit suffix.
pub fn named(base: &str) -> Option<&'static Supplier> {
    suppliers().find(|package| package.is_named(base))
}

/// The requirement that installs one of NVIDIA's libraries for this toolkit, and its folders in
/// site-packages.
pub fn holding(stem: &str, toolkit: u32) -> Option<(String, Vec<String>)> {
    let holds = |package: &&Supplier| package.folder.is_some() && package.has_stem(stem);
    let has_wheels = |package: &&Supplier| toolkits().contains(&toolkit) && toolkit >= package.first_toolkit;
    let package = suppliers().find(holds).filter(has_wheels)?;
    let mut requirement = package.name().to_string();
    if !package.has_plain_name(toolkit) {
        requirement += &format!("-cu{toolkit}");
    }
    if let Some(releases) = package.only_in.get(stem) {
        if releases.range().is_disjoint(&series(&[toolkit])) {
            return None;
        }
        if !series(&[toolkit]).subset_of(&releases.range()) {
            requirement += &releases.0.to_string();
        }
    }
    Some((requirement, package.folders(toolkit, &Versions::full())))
}

/// The first package that has a library of this stem.
pub fn with_library(stem: &str) -> Option<&'static Supplier> {
    suppliers().find(|package| package.has_stem(stem))
}

/// The framework that has a core library of this stem.
pub fn owner_of_core_library(stem: &str) -> Option<&'static Supplier> {
    suppliers().find(|package| package.core.iter().any(|core| core == stem))
}

/// `jax-cuda12-plugin` is `jax-plugin` for CUDA 12.
pub fn split_toolkit(name: &str) -> (String, Option<u32>) {
    let toolkit = |word: &str| word.strip_prefix("cu")?.trim_start_matches("da").get(..2)?.parse().ok();
    let (marked, plain): (Vec<_>, Vec<_>) = name.split('-').partition(|word| toolkit(word).is_some());
    (plain.join("-"), marked.into_iter().find_map(toolkit))
}

/// The packages that have an `api`.
pub fn frameworks() -> impl Iterator<Item = (&'static Supplier, &'static Api)> {
    static ALL: LazyLock<Vec<(&Supplier, &Api)>> =
        LazyLock::new(|| suppliers().filter_map(|package| Some((package, package.api.as_ref()?))).collect());
    ALL.iter().copied()
}

pub fn is_framework_library(stem: &str) -> bool {
    frameworks().any(|(_, api)| api.has_library(stem))
}
