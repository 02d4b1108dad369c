//! The config that `elfcheck init` writes.

use std::collections::BTreeSet;

use crate::check::Survey;
use crate::support::{printable, quote};

pub fn starter_config(survey: &Survey) -> String {
    let header = vec!["schema = 1".into()];
    let parts = [header, runtime(survey), gpus(survey), external(survey)];
    Vec::from_iter(parts.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n"))
        .join("\n")
}

fn runtime(survey: &Survey) -> Vec<String> {
    let all = BTreeSet::from_iter(survey.majors.iter().flatten());
    match Vec::from_iter(all)[..] {
        [] => Vec::new(),
        [major] if survey.majors.iter().all(|own| !own.is_empty()) => {
            vec!["# The CUDA runtime that every file must use.".into(), format!("cuda-major = {major}")]
        }
        _ => vec![
            "# No one CUDA runtime serves all inputs. Set cuda-major in an [[override]] for each \
                   wheel or file."
                .into(),
        ],
    }
}

fn gpus(survey: &Survey) -> Vec<String> {
    let common = survey
        .gpus
        .iter()
        .map(|own| own.clone().unwrap_or_default())
        .reduce(|a, b| &a & &b)
        .unwrap_or_default();
    let list = Vec::from_iter(common.iter().map(u32::to_string)).join(", ");
    match common.is_empty() {
        _ if survey.gpus.iter().all(Option::is_none) => Vec::new(),
        true => vec![
            "# The inputs have no GPU in common. Set cuda-arch in an [[override]] for each wheel or file."
                .into(),
        ],
        false => vec![
            "# The GPUs that all kernels run on. A build that loses one fails.".into(),
            format!("cuda-arch = [{list}]"),
        ],
    }
}

fn external(survey: &Survey) -> Vec<String> {
    // Such a name is no library's, and would not be safe to print.
    let names = survey.outside.iter().filter(|name| printable(name) == **name);
    let items = BTreeSet::from_iter(names.map(|name| quote::for_config(name)));
    let comment = "# Libraries that users must install themselves. A new one is a warning.".into();
    if items.is_empty() {
        Vec::new()
    } else {
        [vec![comment], quote::config_list("external", &items)].concat()
    }
}
