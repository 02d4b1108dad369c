//! Each command's help: an example, and only the flags that do something there. The others are still
//! accepted.

use clap::{Arg, Args, Command};

use crate::config::Options;

const CONFIG: [&str; 2] = ["config", "isolated"];
const LIMITS: [&str; 5] = ["jobs", "max-inflated-size", "max-members", "max-table-size", "max-fatbin-size"];
const HOSTS: [&str; 3] = ["cuda-arch", "rocm-arch", "cuda-driver"];
const LEVELS: [&str; 4] = ["ignore", "warn", "deny", "fail-on"];

struct Page {
    example: &'static str,
    /// Of the flags of `Options`. `None` for all.
    flags: Option<Vec<&'static str>>,
    /// The flags that mean something else here.
    wording: &'static [(&'static str, &'static str)],
}

fn page(command: &str) -> Page {
    const FORMAT: (&str, &str) = ("format", "human or json [default: human]");
    const MACHINE: [(&str, &str); 3] = [
        ("cuda-arch", "NVIDIA's GPUs to check against, for an image or a machine that has none: 80,90"),
        ("rocm-arch", "AMD's GPUs to check against: gfx942"),
        ("cuda-driver", "The driver to check against, for an image or a machine that has none: 535"),
    ];
    let all = |example| Page { example, flags: None, wording: &[] };
    let some =
        |example, flags: &[&[&'static str]], wording| Page { example, flags: Some(flags.concat()), wording };
    match command {
        "check" => all("elfcheck check dist --cuda-major 13 --cuda-arch 80,90"),
        "fix" => all("elfcheck fix dist/*.whl -w wheelhouse"),
        "diff" => all("elfcheck diff last-release dist"),
        "auditwheel" => all("elfcheck auditwheel repair --exclude 'libcuda.so.*' -w wheelhouse dist/*.whl"),
        "init" => some("elfcheck init dist", &[&["external", "isolated"], &LIMITS], &[]),
        "doctor" => some(
            "elfcheck doctor .venv\n  elfcheck doctor app.tar --cuda-arch 90 --cuda-driver 535",
            &[
                &HOSTS,
                &LEVELS,
                &CONFIG,
                &LIMITS,
                &["external", "rules", "package-data", "probe", "probe-timeout", "format", "output", "color"],
            ],
            &[
                MACHINE[0],
                MACHINE[1],
                MACHINE[2],
                ("probe", "Also import each package for real. This runs its code"),
            ],
        ),
        "why" => some(
            "elfcheck why 'libcudnn.so.8: cannot open shared object file'",
            &[&HOSTS, &CONFIG, &["with", "rules", "package-data", "format", "color"]],
            &[
                MACHINE[0],
                MACHINE[1],
                MACHINE[2],
                FORMAT,
                ("with", "The environment, image or wheels in which to look for the cause"),
            ],
        ),
        "summary" => some(
            "elfcheck summary dist --format markdown",
            &[&CONFIG, &LIMITS, &["external", "package-data", "format"]],
            &[("format", "human, markdown or json [default: human]")],
        ),
        "inspect" => some(
            "elfcheck inspect dist --format json",
            &[&CONFIG, &LIMITS, &["external", "with", "package-data", "format"]],
            &[FORMAT],
        ),
        "rules" => some("elfcheck rules", &[&CONFIG, &["rules", "format"]], &[FORMAT]),
        "explain" => some("elfcheck explain absolute-search-path", &[&CONFIG, &["rules"]], &[]),
        "test" => some("elfcheck test my-rule.toml", &[], &[]),
        "generate" => all("elfcheck generate bash"),
        _ => all("elfcheck dist/*.whl\n  elfcheck doctor"),
    }
}

pub fn tailored(command: Command) -> Command {
    let Page { example, flags, wording } = page(command.get_name().trim_start_matches(':'));
    let shared = Options::augment_args(Command::new("shared"));
    let tailor = |argument: Arg| {
        let is = |name: &str| argument.get_long() == Some(name);
        let is_shared = shared.get_arguments().any(|other| other.get_id() == argument.get_id());
        match wording.iter().find(|(name, _)| is(name)) {
            Some(("format", text)) => argument.help(*text).hide_possible_values(true),
            Some((_, text)) => argument.help(*text),
            None if is_shared && flags.as_ref().is_some_and(|shown| !shown.iter().any(|name| is(name))) => {
                argument.hide(true)
            }
            None => argument,
        }
    };
    command.before_help(format!("Example:\n  {example}")).mut_args(tailor).mut_subcommands(tailored)
}
