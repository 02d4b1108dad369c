//! Joins the config file and the flags into one checked configuration.

mod discover;
mod ignore;
mod layer;
mod options;
mod values;

use std::path::PathBuf;

use crate::document::Mistake;
use crate::finding::Level;
use crate::limits::Limits;
use crate::report::Format;
use crate::rule::RuleSet;
pub use layer::{Layer, Settings};
pub use options::Options;
use values::Amount;
pub use values::{Color, Output};

pub struct Config {
    pub path: Option<PathBuf>,
    pub rules: RuleSet,
    /// Weakest first.
    pub layers: Vec<Layer>,
    pub fail_on: Level,
    pub format: Format,
    pub outputs: Vec<Output>,
    pub color: Color,
    pub jobs: Option<usize>,
    pub limits: Limits,
}

impl Config {
    /// `flags` are the groups of the command line, in order: those before a subcommand, then those after.
    pub fn load(flags: &[Options]) -> Result<Self, Mistake> {
        let file = match flags.iter().rev().find_map(|group| group.config.as_ref()) {
            Some(path) => Some(discover::named(path)?),
            None if flags.iter().any(|group| group.isolated) => None,
            None => discover::discover()?,
        };
        let groups = Groups(file.iter().map(|file| &file.options).chain(flags).collect());
        let rules = RuleSet::load(&groups.all(|group| &group.rules))?;

        let flag_layers = flags.iter().map(|group| Layer::new(group.choices(), &rules, None));
        let flag_layers = flag_layers.collect::<Result<Vec<_>, _>>()?;
        let mut layers = Vec::new();
        if let Some(discover::ConfigFile { document, options, .. }) = &file {
            layers.push(Layer::new(options.choices(), &rules, Some(document))?);
            for scoped in &options.overrides {
                if scoped.wheel.is_none() && scoped.file.is_none() {
                    return Err(document.mistake_at_word(
                        0,
                        "override",
                        "an override needs `wheel` or `file`".into(),
                    ));
                }
                let mut layer = Layer::new(scoped.choices(), &rules, Some(document))?;
                (layer.wheel, layer.file) = (scoped.wheel.clone(), scoped.file.clone());
                layers.push(layer);
            }
        }
        // Flags win, so a level given by flag brings back what the config ignores.
        for (id, _) in flag_layers.iter().flat_map(|layer| &layer.levels) {
            layers.iter_mut().for_each(|layer| layer.ignores.retain(|ignore| ignore.0.rule != *id));
        }
        layers.extend(flag_layers);

        let limit = |read: fn(&Options) -> Option<Amount>, default| {
            groups.last(read).map_or(default, |amount| amount.0)
        };
        let defaults = Limits::default();
        Ok(Self {
            path: file.as_ref().map(|file| file.path.clone()),
            rules,
            layers,
            fail_on: groups.last(|group| group.fail_on).unwrap_or(Level::Error),
            format: groups.last(|group| group.format).unwrap_or_default(),
            outputs: groups.all(|group| &group.output),
            color: groups.last(|group| group.color).unwrap_or_default(),
            jobs: groups.last(|group| group.jobs).map(|jobs| jobs.0 as usize).filter(|&jobs| jobs > 0),
            limits: Limits {
                inflated_size: limit(|group| group.max_inflated_size, defaults.inflated_size),
                members: limit(|group| group.max_members, defaults.members),
                table_size: limit(|group| group.max_table_size, defaults.table_size),
                fatbin_size: limit(|group| group.max_fatbin_size, defaults.fatbin_size),
            },
        })
    }

    pub fn settings(&self, input: &str, file: Option<&str>) -> Settings<'_> {
        self.layers.iter().filter(|layer| layer.applies(input, file)).collect()
    }

    /// The names of all required symbols.
    pub fn sought_symbols(&self) -> Vec<String> {
        self.layers
            .iter()
            .flat_map(|layer| &layer.expect.require_symbol)
            .map(|required| required.name.clone())
            .collect()
    }
}

/// The config file's options, then each group of flags.
struct Groups<'a>(Vec<&'a Options>);

impl Groups<'_> {
    fn last<T>(&self, read: impl Fn(&Options) -> Option<T>) -> Option<T> {
        self.0.iter().rev().find_map(|group| read(group))
    }

    fn all<T: Clone>(&self, read: impl Fn(&Options) -> &Vec<T>) -> Vec<T> {
        self.0.iter().flat_map(|group| read(group)).cloned().collect()
    }
}
