//! From a distribution to what its names reach.

use std::rc::Rc;

use index_vec::index_vec;

use crate::config::Config;
use crate::loader::{Libc, Loader, LoaderConfig};
use crate::model::{Distribution, DistributionId, FileId, Set};
use crate::supply::{DependencyGraph, dependencies};

/// Loads a distribution as a set of one. Most facts are its own, whatever lies beside it.
pub fn link(distribution: impl Into<Rc<Distribution>>, config: &Config) -> (DependencyGraph, DistributionId) {
    let mut set = Set::default();
    let id = set.add(distribution);
    let (libc, declared) = (Libc::of(&set[id]), index_vec![dependencies(&set[id].package.wheel)]);
    let distribution = set.share(id);
    let is_external = |file: FileId, name: &str| {
        config.is_external(&distribution.package.name, &distribution.files[file.index()].path, name)
    };
    (DependencyGraph::explain(Loader::load(set, libc, LoaderConfig::default()), declared, &is_external), id)
}
