//! The `NVIDIA_REQUIRE_*` variables, on which the container toolkit refuses to start an image.

use std::cmp::Ordering;

use super::open::Image;
use crate::read::scan::cuda::{Driver, Gpu};

pub struct DriverRequirement {
    pub variable: String,
    /// Alternatives between spaces, each of conditions between commas.
    pub text: String,
}

impl Image {
    pub fn driver_requirements(&self) -> Vec<DriverRequirement> {
        let value = |name| {
            self.system.variable(name).and_then(|value| value.to_str()).filter(|value| !value.is_empty())
        };
        if value("NVIDIA_DISABLE_REQUIRE")
            .is_some_and(|value| ["1", "t", "true"].contains(&&*value.to_lowercase()))
        {
            return Vec::new();
        }
        let variables =
            self.system.variables.iter().filter_map(|(name, text)| name.to_str().zip(text.to_str()));
        let mut all = Vec::from_iter(
            variables
                .filter(|(name, _)| {
                    name.starts_with("NVIDIA_REQUIRE_") && !name.starts_with("NVIDIA_REQUIRE_JETPACK")
                })
                .map(|(name, text)| DriverRequirement { variable: name.into(), text: text.into() }),
        );
        // The toolkit takes such an image for one from before those variables.
        if let Some(version) = value("CUDA_VERSION").filter(|_| value("NVIDIA_REQUIRE_CUDA").is_none()) {
            let release = Vec::from_iter(version.split('.').take(2)).join(".");
            all.push(DriverRequirement { variable: "CUDA_VERSION".into(), text: format!("cuda>={release}") });
        }
        all.sort_by(|a, b| a.variable.cmp(&b.variable));
        all
    }
}

impl DriverRequirement {
    /// Whether it holds for no host with this driver and GPU. What is not known, such as the brand, may hold.
    pub fn excludes(&self, driver: Option<Driver>, gpu: Option<Gpu>) -> bool {
        let fails = |alternative: &str| {
            alternative.split(',').any(|condition| holds(condition, driver, gpu) == Some(false))
        };
        !self.text.trim().is_empty() && self.text.split_whitespace().all(fails)
    }
}

fn holds(condition: &str, driver: Option<Driver>, gpu: Option<Gpu>) -> Option<bool> {
    let is_operator = |c: char| "<>=!".contains(c);
    let (property, rest) = condition.split_at(condition.find(is_operator)?);
    let (operator, value) = rest.split_at(rest.find(|c| !is_operator(c))?);
    let numbers: Vec<u32> = value.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let release = [numbers[0], numbers.get(1).copied().unwrap_or(0)];
    let order = match property.to_ascii_lowercase().as_str() {
        "cuda" => [driver?.cuda.major, driver?.cuda.minor?].cmp(&release),
        "arch" => [gpu?.0 / 10, gpu?.0 % 10].cmp(&release),
        // Only the branch is known, and a real driver's number goes on after it.
        "driver" => match driver?.branch()?.cmp(&release[0]) {
            Ordering::Equal if numbers.len() > 1 => return None,
            order => order.then(Ordering::Greater),
        },
        _ => return None,
    };
    Some(match operator {
        "=" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_excludes_a_driver_only_for_every_brand() {
        let nvidias = "cuda>=12.8 brand=tesla,driver>=470,driver<471 brand=tesla,driver>=535,driver<536";
        for (text, excluded, admitted) in [
            (nvidias, "550", "535"),
            (nvidias, "12.7", "570"),
            ("cuda>=12,driver<580", "580", "575"),
            ("driver>=550.54.14", "545", "550"),
            ("cuda>=13.0 arch>=10.0", "570", "580"),
        ] {
            let requirement = DriverRequirement { variable: String::new(), text: text.into() };
            let excludes = |driver: &str| requirement.excludes(driver.parse().ok(), Some(Gpu(90)));
            assert!(excludes(excluded) && !excludes(admitted) && !excludes("unknown"), "{text}");
        }
    }
}
