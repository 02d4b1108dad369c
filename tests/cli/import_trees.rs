//! Generated packages: `doctor` says `fails` exactly when the real import fails, wherever the plan is
//! certain.

use fastrand::Rng;
use rayon::prelude::*;

use crate::support::venv::{app, core};
use crate::support::{Venv, module};

const MODULES: usize = 3;

struct Generator {
    random: Rng,
    /// A condition or a handler hides what happens, so a failure may be missed.
    is_uncertain: bool,
    must_be_certain: bool,
    functions: usize,
}

fn indented(block: &str) -> String {
    block.lines().map(|line| format!("    {line}\n")).collect()
}

impl Generator {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.random.usize(..choices.len())].into()
    }

    fn block(&mut self, depth: usize) -> String {
        let statement = |this: &mut Self| loop {
            let statement = this.statement(depth);
            if !(this.must_be_certain && std::mem::take(&mut this.is_uncertain)) {
                return statement;
            }
        };
        (0..self.random.usize(1..3)).map(|_| statement(self)).collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        let kind = self.random.usize(..if depth < 3 { 14 } else { 7 });
        let mut inner = || indented(&self.block(depth + 1));
        let (first, second) = if kind < 7 { Default::default() } else { (inner(), inner()) };
        match kind {
            0 | 1 => format!("import app.m{}\n", self.random.usize(..MODULES)),
            2 | 3 => self.pick(&["from . import _C\n", "import app._C\n", "import core\n", "x = 1\n"]),
            4 => self.pick(&["from . import _D\n", "import uninstalled\n", "load('_D.abi3.so')\n"]),
            5 | 6 => {
                self.pick(&["from . import _E\n", "import core\nfrom . import _E\n", "load('_E.abi3.so')\n"])
            }
            7..=9 => {
                let classes = self.pick(&[
                    "",
                    " ImportError",
                    " ModuleNotFoundError",
                    " OSError",
                    " (OSError, ImportError)",
                    " Exception",
                ]);
                let end = self.pick(&["", "", "    raise\n", "    raise ImportError('no')\n"]);
                // The plan allows that a handler runs though the body shows no fault.
                let is_plain =
                    first.lines().count() == 1 || first.lines().all(|line| line.contains("import "));
                self.is_uncertain |= second.contains("core")
                    || second.contains("app.m")
                    || !(is_plain || ["", " Exception"].contains(&&*classes));
                format!("try:\n{first}except{classes}:\n{second}{end}")
            }
            10 | 11 => {
                let test = self.pick(&[
                    "sys.platform == 'linux'",
                    "os.name == 'nt'",
                    "sys.version_info[:2] < (3, 5)",
                    "not sys.platform.startswith('win')",
                ]);
                format!("if {test}:\n{first}else:\n{second}")
            }
            12 => {
                self.functions += 1;
                let (name, call) = (self.functions, self.random.bool());
                format!(
                    "def f{name}():\n{first}{}",
                    if call { format!("f{name}()\n") } else { String::new() }
                )
            }
            _ => {
                self.is_uncertain = true;
                format!("if len(sys.argv) {} 9:\n{first}else:\n{second}", self.pick(&["<", ">"]))
            }
        }
    }

    fn module(&mut self) -> String {
        let start = "import ctypes, os, sys\ndef load(name):\n    \
                     ctypes.CDLL(os.path.join(os.path.dirname(__file__), name))\n";
        format!("{start}{}", self.block(0))
    }
}

#[test]
fn generated_packages_fail_exactly_when_the_real_import_does() {
    let seeds = std::env::var("SEEDS").map_or(150, |count| count.parse().unwrap());
    let outcome = |seed| {
        let mut generator = Generator {
            random: Rng::with_seed(seed),
            is_uncertain: false,
            must_be_certain: seed % 2 == 0,
            functions: 0,
        };
        let sources = Vec::from_iter((0..=MODULES).map(|_| generator.module()));
        let project = app(&sources[MODULES], "sound")
            .holding("app/_D.abi3.so", module("broken"))
            .holding("app/_E.abi3.so", module("needs-core"));
        let project = (0..MODULES)
            .fold(project, |project, number| project.holding(&format!("app/m{number}.py"), &sources[number]));
        let venv = Venv::with(&[core("1", "core"), project.requiring("core")]);
        let (report, really_fails) = (venv.json(&["doctor", "env"]), !venv.really_imports("app"));
        let is_predicted = report.verdict("app") == "fails";
        assert!(
            is_predicted == really_fails || (generator.is_uncertain && really_fails),
            "seed {seed}, really fails: {really_fails}\n{}",
            sources.join("\n-----\n")
        );
        report.exits(is_predicted.into());
        [generator.is_uncertain, really_fails, is_predicted]
    };
    let all: Vec<_> = (0..seeds).into_par_iter().map(outcome).collect();
    let count = |wanted: [bool; 3]| all.iter().filter(|each| **each == wanted).count();
    let (working, failing) = (count([false; 3]), count([false, true, true]));
    println!(
        "certain: {working} work, {failing} fail; uncertain: {} work, {} fail and are predicted, {} are \
         missed",
        count([true, false, false]),
        count([true; 3]),
        count([true, true, false])
    );
    assert!(working.min(failing) > all.len() / 12, "{working} and {failing}");
}
