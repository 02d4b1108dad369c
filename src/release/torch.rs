//! The releases of torch that an input works with.

use serde::Serialize;

use crate::engine::provider::torch::ReleaseSet;
use crate::engine::resolve::{DistView, TorchRange};
use crate::support::brief;

#[derive(Serialize)]
pub struct TorchReleases {
    pub stable_abi: bool,
    /// The minor releases that it loads on, or of which a C++ extension was built for one.
    pub releases: Vec<&'static str>,
    /// The releases that have all its imports.
    pub resolves_on: Vec<&'static str>,
    pub text: String,
    /// `None` where the index does not tell.
    #[serde(skip)]
    pub known: Option<(ReleaseSet, String)>,
}

impl TorchReleases {
    pub fn of(subject: DistView) -> Option<Self> {
        let range = TorchRange::of(subject.alone(), subject.id)?;
        let known = range.known_releases().zip(range.built_for_words());
        let minors = |releases: Option<ReleaseSet>| {
            releases.unwrap_or_default().iter().map(|each| each.minor()).collect()
        };
        Some(Self {
            stable_abi: range.is_stable(),
            releases: minors(range.known_releases()),
            resolves_on: minors(known.as_ref().map(|_| range.resolving())),
            text: match &known {
                Some((_, words)) if range.is_stable() => format!("Loads on {words} (stable ABI)"),
                Some((_, words)) => format!("Built for {words}"),
                None => format!("Not known: {}", range.unknown().unwrap_or_else(|| why_none_fits(range))),
            },
            known,
        })
    }
}

fn why_none_fits(range: TorchRange) -> String {
    let absent = Vec::from_iter(range.fits().flat_map(|(_, fit)| fit.in_no_release));
    let names = if absent.is_empty() { "all its imports".into() } else { brief(absent.into_iter()) };
    format!("no default build of torch {} has {names}", ReleaseSet::all())
}
