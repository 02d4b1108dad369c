//! A version of the CUDA toolkit.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: Option<u32>,
}

impl Version {
    /// CUDA's API gives 12020 for 12.2.
    pub fn from_api(number: u32) -> Self {
        Self { major: number / 1000, minor: Some(number % 1000 / 10) }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.major)?;
        self.minor.map_or(Ok(()), |minor| write!(formatter, ".{minor}"))
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Option<Vec<u32>> = text.split('.').map(|part| part.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major]) => Ok(Self { major, minor: None }),
            Some(&[major, minor]) => Ok(Self { major, minor: Some(minor) }),
            _ => Err(format!("`{text}` is not a release of CUDA, such as \"12\" or \"12.8\"")),
        }
    }
}
