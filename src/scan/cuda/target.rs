//! GPUs, and the device images that run on them.

use std::fmt;
use std::str::FromStr;

/// A compute capability as nvcc numbers it: 90 for 9.0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gpu(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ImageKind {
    Cubin,
    Ptx,
    Lto,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Plain,
    /// An `f` target.
    Family,
    /// An `a` target.
    Exact,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub kind: ImageKind,
    pub architecture: u32,
    pub scope: Scope,
}

impl Target {
    pub fn runs_on(self, Gpu(gpu): Gpu) -> bool {
        match (self.kind, self.scope) {
            (ImageKind::Lto, _) => false,
            (_, Scope::Exact) => gpu == self.architecture,
            (ImageKind::Ptx, Scope::Plain) => gpu >= self.architecture,
            _ => gpu >= self.architecture && gpu / 10 == self.architecture / 10,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            ImageKind::Cubin => "sm",
            ImageKind::Ptx => "compute",
            ImageKind::Lto => "lto",
        };
        let suffix = match self.scope {
            Scope::Plain => "",
            Scope::Family => "f",
            Scope::Exact => "a",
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
        use {ImageKind::*, Scope::*};
        for (kind, architecture, scope, runs, fails) in [
            (Cubin, 80, Plain, 87, 90),
            (Cubin, 86, Plain, 86, 80),
            (Cubin, 100, Exact, 100, 103),
            (Cubin, 100, Family, 103, 120),
            (Ptx, 80, Plain, 120, 75),
            (Ptx, 90, Exact, 90, 100),
            (Ptx, 120, Family, 121, 130),
        ] {
            let target = Target { kind, architecture, scope };
            assert!(target.runs_on(Gpu(runs)) && !target.runs_on(Gpu(fails)), "{target}");
        }
    }
}
