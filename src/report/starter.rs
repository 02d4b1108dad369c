//! The config that `elfcheck init` writes.

use std::collections::{BTreeSet, HashMap};

use crate::commands::{Stock, Survey};
use crate::read::model::texts;
use crate::support::{Pattern, file_name, gather, printable, quote, sentence};

/// The expectations of some inputs, each absent or empty where they have none in common.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Expected {
    major: Option<u32>,
    gpus: BTreeSet<u32>,
    amd_gpus: BTreeSet<String>,
    hooks: BTreeSet<String>,
}

pub fn starter_config(survey: &Survey<Stock>) -> String {
    let each = Vec::from_iter(survey.inputs.iter().map(Expected::of));
    let common = each.iter().cloned().reduce(|a, b| a.and(&b)).unwrap_or_default();
    let odd = survey.matrix.oddities().into_iter().map(|oddity| {
        printable(&format!("# Check {}: {}", file_name(&oddity.input), sentence(&oddity.text)))
    });
    let head = [vec!["schema = 1".into()], odd.collect()].into_iter();
    let comments = [
        "# The CUDA runtime that every file must use.",
        "# The GPUs that all kernels run on. A build that loses one fails.",
        "# The same for AMD's GPUs.",
        "# The allocation hooks. A build that hides one fails.",
    ];
    let keys = comments.into_iter().zip(common.beyond(&Expected::default()));
    let parts = head
        .chain(keys.filter_map(|(comment, line)| Some(vec![comment.into(), line?])))
        .chain([unheld(&survey.inputs), external(&survey.inputs)])
        .chain(overrides(&survey.inputs, &each, &common));
    Vec::from_iter(parts.filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n")).join("\n")
}

impl Expected {
    fn of(stock: &Stock) -> Self {
        Self {
            major: stock.majors.first().copied().filter(|_| stock.majors.len() == 1),
            gpus: stock.gpus.clone().unwrap_or_default(),
            amd_gpus: stock.amd_gpus.clone().unwrap_or_default(),
            // Any other name is no C function's, and would not be safe to print.
            hooks: stock
                .hooks
                .iter()
                .filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
                .cloned()
                .collect(),
        }
    }

    fn and(&self, other: &Self) -> Self {
        Self {
            major: self.major.filter(|_| self.major == other.major),
            gpus: &self.gpus & &other.gpus,
            amd_gpus: &self.amd_gpus & &other.amd_gpus,
            hooks: &self.hooks & &other.hooks,
        }
    }

    /// The line of each key in which it asks for more than `common`.
    fn beyond(&self, common: &Self) -> [Option<String>; 4] {
        let hooks =
            BTreeSet::from_iter(self.hooks.difference(&common.hooks).map(|name| quote::for_config(name)));
        let amd = BTreeSet::from_iter(self.amd_gpus.iter().map(|gpu| quote::for_config(gpu)));
        [
            self.major.filter(|_| self.major != common.major).map(|major| format!("cuda-major = {major}")),
            (self.gpus != common.gpus).then(|| format!("cuda-arch = [{}]", texts(&self.gpus).join(", "))),
            (self.amd_gpus != common.amd_gpus).then(|| quote::config_list("rocm-arch", &amd).join("\n")),
            (!hooks.is_empty()).then(|| quote::config_list("require-symbol", &hooks).join("\n")),
        ]
    }
}

/// One for each glob, which is the widest that matches only wheels with the same expectations.
fn overrides(inputs: &[Stock], each: &[Expected], common: &Expected) -> Vec<Vec<String>> {
    let mut is_uniform = HashMap::<String, bool>::new();
    let mut glob_of = |stock: &Stock, own: &Expected| {
        let mut fits = |glob: &String| {
            *is_uniform.entry(glob.clone()).or_insert_with(|| {
                let pattern = glob.parse().unwrap_or(Pattern::literal(""));
                let mut all = inputs.iter().zip(each);
                pattern.matches_path(&stock.input)
                    && all.all(|(other, theirs)| theirs == own || !pattern.matches_path(&other.input))
            })
        };
        let exact = [file_name(&stock.input), &stock.input].map(glob::Pattern::escape);
        stock
            .name_parts
            .iter()
            .flat_map(globs)
            .chain(exact)
            .find(|glob| printable(glob) == *glob && fits(glob))
    };
    let due = inputs.iter().zip(each).filter(|(_, own)| *own != common);
    let table = |(glob, all): (String, Vec<&Expected>)| {
        let head = ["[[override]]".into(), format!("wheel = {}", serde_json::Value::from(glob))];
        head.into_iter().chain(all[0].beyond(common).into_iter().flatten()).collect()
    };
    gather(due.filter_map(|(stock, own)| Some((glob_of(stock, own)?, own)))).into_iter().map(table).collect()
}

/// A glob for each choice among the parts of a name: those with the fewest first, and of those the ones
/// without the Python tag, so that a wheel for a new Python is held too.
fn globs(parts: &[String; 5]) -> Vec<String> {
    const PYTHON: u32 = 1 << 2;
    let mut choices = Vec::from_iter(1..1u32 << parts.len());
    choices.sort_by_key(|choice| (choice & PYTHON, choice.count_ones()));
    let glob = |choice: u32| {
        let chosen = |place: usize| if choice & (1 << place) != 0 { parts[place].as_str() } else { "" };
        let mut pieces = Vec::from_iter((0..parts.len()).map(chosen));
        let start = pieces.remove(0);
        pieces.retain(|piece| !piece.is_empty());
        [&[start], &pieces[..], &[".whl"]].concat().join("*")
    };
    choices.into_iter().map(glob).collect()
}

/// Names what could not be expected of a whole input.
fn unheld(inputs: &[Stock]) -> Vec<String> {
    let is_empty = |stock: &Stock| {
        stock.gpus.as_ref().is_some_and(BTreeSet::is_empty)
            || stock.amd_gpus.as_ref().is_some_and(BTreeSet::is_empty)
    };
    let comments = [
        (
            inputs.iter().any(|stock| stock.majors.len() > 1),
            "# No one CUDA runtime serves all files of an input. Set cuda-major in an [[override]] for each \
             file.",
        ),
        (
            inputs.iter().any(is_empty),
            "# The files of an input have no GPU in common. Set the GPUs in an [[override]] for each file.",
        ),
    ];
    comments.into_iter().filter(|(is_due, _)| *is_due).map(|(_, comment)| comment.into()).collect()
}

fn external(inputs: &[Stock]) -> Vec<String> {
    // Such a name is no library's, and would not be safe to print.
    let names = inputs.iter().flat_map(|stock| &stock.outside).filter(|name| printable(name) == **name);
    let items = BTreeSet::from_iter(names.map(|name| quote::for_config(name)));
    let comment = "# Libraries that users must install themselves. A new one is a warning.".into();
    if items.is_empty() {
        Vec::new()
    } else {
        [vec![comment], quote::config_list("external", &items)].concat()
    }
}
