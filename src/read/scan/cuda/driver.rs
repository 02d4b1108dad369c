//! NVIDIA's drivers, and the CUDA that each supports.

use std::fmt;
use std::str::FromStr;

use super::libraries::TABLE;
use super::version::Version;

/// A driver, known by the newest CUDA that it supports.
#[derive(Clone, Copy, PartialEq)]
pub struct Driver {
    pub cuda: Version,
    /// As the user or the table gives it.
    branch: Option<u32>,
}

fn release([major, minor]: [u32; 2]) -> Version {
    Version { major, minor: Some(minor) }
}

/// The CUDA that brought a version of PTX, which older drivers refuse.
pub fn compiler_of_ptx((major, minor): (u16, u16)) -> Option<Version> {
    let (major, minor) = (u32::from(major), u32::from(minor));
    Some(release(match (major, minor) {
        (..6, _) => return None,
        (6, ..3) => [9, minor],
        (6, _) => [10, minor - 3],
        // CUDA 12.6 brought none.
        (8, 6..) => [12, minor + 1],
        _ => [major + 4, minor],
    }))
}

impl Driver {
    pub fn for_cuda(cuda: Version) -> Self {
        let cuda = Version { minor: cuda.minor.or(Some(0)), ..cuda };
        let listed = TABLE.drivers.iter().find(|listed| release(listed.cuda) == cuda);
        Self { cuda, branch: listed.map(|listed| listed.branch) }
    }

    /// The oldest driver that runs a runtime. From CUDA 11 on, any driver of the runtime's major does.
    pub fn for_runtime(version: Version) -> Self {
        Self::for_cuda(if version.major >= 11 { Version { minor: None, ..version } } else { version })
    }

    /// The oldest that loads device code which is compressed with zstd.
    pub fn for_zstd() -> Self {
        Self::for_cuda(release(TABLE.zstd_since))
    }

    pub fn branch(self) -> Option<u32> {
        self.branch
    }

    pub fn of_branch(branch: u32) -> Option<Self> {
        /// Branches are numbered in fives.
        const STEP: u32 = 5;
        const ANY_MINOR: u32 = 99;
        let (listed, newest) =
            (TABLE.drivers.iter().rfind(|listed| listed.branch <= branch)?, TABLE.drivers.last()?);
        let [major, minor] = listed.cuda;
        let minor = if branch >= newest.branch + STEP { ANY_MINOR } else { minor };
        Some(Self { cuda: release([major, minor]), branch: Some(branch) })
    }

    /// The branch where that is known, as a flag takes it.
    pub fn short(self) -> String {
        self.branch.map_or(self.cuda.to_string(), |branch| branch.to_string())
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.branch {
            Some(branch) if Self::for_cuda(self.cuda).branch.is_none() => {
                write!(formatter, "driver {branch}")
            }
            Some(branch) => write!(formatter, "driver {branch} (CUDA {})", self.cuda),
            None => write!(formatter, "a driver for CUDA {}", self.cuda),
        }
    }
}

impl FromStr for Driver {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let numbers = lower.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == ' ' || c == '-');
        let numbers: Option<Vec<u32>> = numbers.split('.').map(|part| part.parse().ok()).collect();
        let driver = match numbers.as_deref() {
            Some(&[joined @ 100..=299]) if lower.starts_with("cu") => {
                Some(Self::for_cuda(release([joined / 10, joined % 10])))
            }
            Some(&[major @ 10..=29]) => Some(Self::for_cuda(release([major, 0]))),
            Some(&[major @ 10..=29, minor, ..]) => Some(Self::for_cuda(release([major, minor]))),
            Some(&[branch @ ..2000, ..]) => Self::of_branch(branch),
            _ => None,
        };
        driver.ok_or_else(|| {
            format!("`{text}` is not a driver from 410 on; write it as 535, or as its CUDA, 12.2")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_is_named_by_its_branch_or_its_cuda() {
        let cuda = |text: &str| text.parse::<Driver>().map(|driver| driver.cuda.to_string());
        for text in ["535", "535.104.05", "R535", "12.2", "12.2.1", "cu122", "540"] {
            assert_eq!(cuda(text).unwrap(), "12.2", "{text}");
        }
        assert_eq!(cuda("13").unwrap(), "13.0");
        assert!(["", "latest", "390", "9.2", "122", "-"].into_iter().all(|text| cuda(text).is_err()));
        assert!("700".parse::<Driver>().unwrap().cuda > release([13, 20]));
    }

    #[test]
    fn ptx_needs_the_driver_of_the_cuda_that_brought_it() {
        for (ptx, branch) in
            [((7, 8), "520"), ((8, 5), "555"), ((8, 7), "570"), ((8, 8), "575"), ((9, 2), "595")]
        {
            assert_eq!(Driver::for_cuda(compiler_of_ptx(ptx).unwrap()).short(), branch);
        }
    }
}
