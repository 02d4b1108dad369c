//! `elfcheck doctor`

use std::path::PathBuf;

use clap::Args;

use super::check::run_with;
use super::command::{Command, given_expectations};
use crate::commands::{self, DoctorInput};
use crate::lint::config::{Config, Options};
use crate::probe::default_environment;
use crate::read::input::TargetSystem;
use crate::support::UsageError;

#[derive(Args)]
pub struct DoctorArgs {
    /// A venv, a conda prefix, a site-packages folder, an interpreter, or wheels in the order of
    /// installation.
    /// Or an image, and then an environment in it [default: the active environment, or .venv]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The root folder of another system, in which PATH lies
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// Which of an image's platforms to check, such as linux/arm64
    #[arg(long)]
    platform: Option<String>,
    /// A running Python to judge, with its own interpreter, variables and root, in place of PATH
    #[arg(long, conflicts_with_all = ["paths", "root", "platform"])]
    pid: Option<u32>,
    /// Also judge this module, script or notebook. Repeatable
    #[arg(long = "import", value_name = "MODULE")]
    imports: Vec<String>,
    /// Also show the plug-ins and spare builds that cannot load, and that no import needs
    #[arg(long)]
    optional_parts: bool,
}

impl Command for DoctorArgs {
    fn run(&self, flags: &[Options]) -> Result<u8, UsageError> {
        let (mut paths, system) = (self.paths.clone(), TargetSystem::host());
        if paths.is_empty() && self.root.is_none() && self.pid.is_none() {
            let advice =
                "no environment is active, and there is no .venv here; name one: elfcheck doctor PATH";
            paths.push(default_environment(&system).ok_or(advice.to_string())?);
        }
        if paths.first().is_some_and(|path| path.as_os_str() == "-" && !path.exists()) {
            let advice =
                "an image is not read from standard input; save it to a file: docker save -o app.tar IMAGE";
            return Err(advice.to_string().into());
        }
        let given = given_expectations(flags);
        let config = Config::load(flags)?;
        if self.pid.is_some() && config.probe.is_some() {
            bail!("--pid only reads, so it does not go with --probe; name the environment instead");
        }
        let target = DoctorInput {
            pid: self.pid,
            paths: &paths,
            root: self.root.as_deref(),
            platform: self.platform.as_deref(),
            imports: &self.imports,
            shows_optional_parts: self.optional_parts,
        };
        let inputs = target.on_disk(&system);
        run_with(|progress| Ok(commands::doctor(target, &config, &given, None, progress)), &inputs, &config)
    }
}
