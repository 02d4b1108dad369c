//! `elfcheck auditwheel`

use std::collections::BTreeSet;
use std::ffi::OsString;

use clap::Args;

use super::auditwheel_repair::{AuditwheelOutcome, AuditwheelRepair};
use super::command::Command;
use super::output::print_error;
use super::{check, fix};
use crate::commands::FixOptions;
use crate::commands::survey;
use crate::fix::Destination;
use crate::lint::config::{Config, Options};
use crate::support::UsageError;
use crate::support::quote::command;

#[derive(Args)]
pub struct AuditwheelArgs {
    /// Repair what elfcheck can in those wheels, before the check
    #[arg(long)]
    fix: bool,
    /// With --fix, also make the unsafe fixes
    #[arg(long, requires = "fix")]
    unsafe_fixes: bool,
    /// `repair` and its arguments, passed on unchanged
    #[arg(value_name = "repair ARGS", required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Command for AuditwheelArgs {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let mut repair = AuditwheelRepair::parse(self.arguments.clone())?;
        // A mistake in the config is found before the repair, which is slow.
        let config = Config::load(flags)?;
        let wheels = match repair.run()? {
            AuditwheelOutcome::Wrote(wheels) => wheels,
            AuditwheelOutcome::Exited(code) => {
                if let Some(options) = missing_excludes(&repair, &config) {
                    let advice = "The driver or a declared dependency supplies these, so add to `repair`";
                    print_error(&format!("help: {advice}: {options}\n"));
                }
                return Ok(code);
            }
        };
        let mut excluded = Options::default();
        (excluded.scoped.external, excluded.scoped.is_from_auditwheel) = (repair.excluded, true);
        let config = Config::load(&[flags, &[excluded]].concat())?;
        let options = FixOptions { destination: Destination::InPlace, with_unsafe: self.unsafe_fixes };
        if self.fix { fix::run(&wheels, &options, &config) } else { check::run(&wheels, &config) }
    }
}

/// auditwheel names one missing library at a time. This gives the options for all that should be excluded.
fn missing_excludes(repair: &AuditwheelRepair, config: &Config) -> Option<String> {
    let wanted = repair.not_located.as_ref()?;
    let survey = survey(&repair.inputs(), config, &|_, _, _| {});
    let is_excluded = |name: &&String| repair.excluded.iter().any(|pattern| pattern.matches(name));
    let supplied = survey.inputs.iter().flat_map(|stock| &stock.supplied);
    let names = BTreeSet::from_iter(supplied.filter(|name| !is_excluded(name)));
    // A library that no file of the wheel names is needed by one that auditwheel was about to copy in.
    let is_the_cause = !names.is_empty() && !survey.inputs.iter().any(|stock| stock.outside.contains(wanted));
    is_the_cause.then(|| command(names.into_iter().flat_map(|name| ["--exclude", name])))
}
