//! A package that must be built for the CUDA of a framework, as torchvision must for torch's.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::read::model::{Distribution, DistributionId, Set};
use crate::read::package_data::{CudaRelease, Same};

/// A companion of a framework, and the framework, which are built for CUDA releases that do not go together.
pub struct CudaMismatch {
    pub framework: DistributionId,
    pub own: BTreeSet<CudaRelease>,
    pub frameworks: CudaRelease,
    /// The companion's import raises. Otherwise the companion has no library for the framework's CUDA.
    pub refuses: bool,
    /// One of the two is newer than its data.
    pub is_outside_data: bool,
}

impl CudaMismatch {
    /// `installed` gives the distribution of a project, and `variables` are those that are set.
    pub(super) fn of(
        set: &Set,
        own: &Distribution,
        installed: impl Fn(&str) -> Option<DistributionId>,
        variables: &HashSet<String>,
    ) -> Option<Self> {
        let described = own.described()?;
        let companion = described.entry.companion.as_ref()?;
        let framework = installed(&companion.of)?;
        let (own, frameworks) = (own.cuda_releases()?, *set[framework].cuda_releases()?.first()?);
        let agrees = |own: &CudaRelease| {
            own.0 == frameworks.0 && (companion.same == Same::Major || own.1 == frameworks.1)
        };
        let is_overridden = companion.unless_variable.as_ref().is_some_and(|name| variables.contains(name));
        let is_outside_data = described.is_outside_data || set[framework].described()?.is_outside_data;
        (!own.is_empty() && !own.iter().any(agrees) && !is_overridden).then_some(Self {
            framework,
            own,
            frameworks,
            refuses: companion.refuses,
            is_outside_data,
        })
    }
}
