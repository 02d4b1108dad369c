//! GPUs, and the device images that run on them.

use std::fmt;
use std::str::FromStr;

use super::libraries::TABLE;

/// A compute capability as nvcc numbers it: 90 for 9.0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gpu(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ImageKind {
    Cubin,
    Ptx,
    Lto,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TargetScope {
    Plain,
    /// An `f` target.
    Family,
    /// An `a` target.
    Exact,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CudaTarget {
    pub kind: ImageKind,
    pub architecture: u32,
    pub scope: TargetScope,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Never,
    /// A desktop cubin on Tegra, which NVIDIA does not support and which people report to work.
    Disputed,
    Jit,
    Native,
}

/// CUDA 13 renamed 101 to 110.
fn current_name(architecture: u32) -> u32 {
    if architecture == 101 { 110 } else { architecture }
}

impl CudaTarget {
    pub fn fit(self, Gpu(gpu): Gpu) -> Fit {
        let (own, gpu) = (current_name(self.architecture), current_name(gpu));
        let is_in_family = gpu >= own && gpu / 10 == own / 10;
        let when = |holds: bool, fit| if holds { fit } else { Fit::Never };
        match (self.kind, self.scope) {
            (ImageKind::Lto, _) => Fit::Never,
            (ImageKind::Ptx, TargetScope::Plain) => when(gpu >= own, Fit::Jit),
            (ImageKind::Ptx, TargetScope::Family) => when(is_in_family, Fit::Jit),
            (ImageKind::Ptx, TargetScope::Exact) => when(gpu == own, Fit::Jit),
            _ if gpu == own => Fit::Native,
            (_, TargetScope::Exact) => Fit::Never,
            _ if TABLE.tegra.contains(&own) => Fit::Never,
            _ if TABLE.tegra.contains(&gpu) => when(is_in_family, Fit::Disputed),
            _ => when(is_in_family, Fit::Native),
        }
    }
}

impl fmt::Display for CudaTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            ImageKind::Cubin => "sm",
            ImageKind::Ptx => "compute",
            ImageKind::Lto => "lto",
        };
        let suffix = match self.scope {
            TargetScope::Plain => "",
            TargetScope::Family => "f",
            TargetScope::Exact => "a",
        };
        write!(formatter, "{kind}_{}{suffix}", self.architecture)
    }
}

impl FromStr for Gpu {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let name =
            lower.trim_start_matches("compute").trim_start_matches("sm").trim_start_matches(['_', '-']);
        let name = name.split(['+', '-']).next().unwrap_or(name).trim_end_matches(['a', 'f']);
        let number = match name.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse(),
            _ => name.parse(),
        };
        (number.ok().filter(|number| (20..1000).contains(number)).map(Self))
            .ok_or_else(|| format!("`{text}` is not a GPU architecture; write it as 90, 9.0 or sm_90"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_runs_where_nvidia_says() {
        use {ImageKind::*, TargetScope::*};
        for (kind, architecture, scope, runs, fails) in [
            (Cubin, 80, Plain, 89, 90),
            (Cubin, 87, Plain, 87, 89),
            (Cubin, 72, Plain, 72, 75),
            (Cubin, 101, Plain, 110, 103),
            (Cubin, 110, Exact, 101, 100),
            (Cubin, 100, Plain, 103, 101),
            (Ptx, 87, Plain, 89, 86),
            (Cubin, 86, Plain, 86, 80),
            (Cubin, 100, Exact, 100, 103),
            (Cubin, 100, Family, 103, 120),
            (Ptx, 80, Plain, 120, 75),
            (Ptx, 90, Exact, 90, 100),
            (Ptx, 120, Family, 121, 130),
        ] {
            let target = CudaTarget { kind, architecture, scope };
            assert!(
                target.fit(Gpu(runs)) > Fit::Disputed && target.fit(Gpu(fails)) == Fit::Never,
                "{target}"
            );
        }
        assert_eq!(CudaTarget { kind: Cubin, architecture: 80, scope: Plain }.fit(Gpu(87)), Fit::Disputed);
    }
}
