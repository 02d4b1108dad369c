//! The wheels of a run, kept so that each can be set beside the others of its release.

use std::path::PathBuf;

use crate::engine::resolve::DistView;
use crate::lint::Checker;
use crate::lint::config::Config;
use crate::lint::resolve;
use crate::lint::table::Context;
use crate::read::input::{Package, PackageKind, has_wheel_suffix};
use crate::read::model::Distribution;
use crate::release::{Build, Oddity, oddities};
use crate::support::Unchecked;

pub struct Matrix {
    pub builds: Vec<Build>,
    has_several: bool,
}

impl Matrix {
    pub fn new(paths: &[PathBuf]) -> Self {
        let is_one_wheel =
            matches!(paths, [only] if only.is_file() && has_wheel_suffix(&only.to_string_lossy()));
        Self { builds: Vec::new(), has_several: !is_one_wheel }
    }

    /// A wheel with an unreadable member is left out, since it would seem to lack that member.
    pub fn add(&mut self, subject: DistView) {
        if self.has_several
            && subject.package().kind == PackageKind::Wheel
            && subject.distribution().unreadable.is_empty()
        {
            self.builds.push(Build::of(subject));
        }
    }

    /// A wheel for one platform that has no ELF file may be a build that left its extension out.
    pub fn add_skipped(&mut self, distribution: Distribution, config: &Config) {
        if !distribution.package.metadata.machines().is_empty() {
            self.add(resolve(distribution, config).input());
        }
    }

    pub fn oddities(&self) -> Vec<Oddity> {
        oddities(&self.builds)
    }

    pub(super) fn check(&self, checker: &mut Checker, config: &Config, unchecked: &mut Unchecked) {
        for oddities in self.oddities().chunk_by(|a, b| a.build == b.build) {
            let Build { input, metadata, .. } = &self.builds[oddities[0].build];
            let package = Package {
                metadata: metadata.clone(),
                ..Package::empty(input, PackageKind::Wheel, input.into())
            };
            let context = Context { oddities, ..Context::default() };
            checker.check_last(package, &config.settings(input, None).expect, context, unchecked);
        }
    }
}
