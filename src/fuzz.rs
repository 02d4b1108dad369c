//! Entry points for the targets in `.fuzz/`. They exist only under `--cfg fuzzing`.

use std::collections::HashMap;

use crate::check::judge::Judge;
use crate::check::{self, inspect};
use crate::config::Format;
use crate::config::{Config, Options};
use crate::input::{self, Package, wheel::Wheel};
use crate::model::{Distribution, File};
use crate::report;
use crate::rule::Rule;
use crate::scan::{self, read_elf};
use crate::support::document::Document;
use crate::support::gaps::Gaps;
use crate::support::limits::Limits;
use crate::table::Knowledge;

thread_local! {
    static CONFIG: Config = {
        let flags = "cuda-major = 13\ncuda-arch = 90\ntorch-cxx11-abi = 1\nrequire-symbol = 'hook'";
        let options = Document::new("flags", flags).parse().expect("valid options");
        Config::load(&[Options { isolated: true, ..options }]).expect("valid options")
    };
}

/// An ELF file's facts, and all that is made of them: the loader model, the rules and the reports.
pub fn elf(bytes: &[u8]) {
    let Ok((elf, cuda)) = read_elf(&bytes.to_vec(), "ext.so", &Limits::default(), &["hook".into()]) else {
        return;
    };
    let file =
        File { path: "ext.so".into(), installed: "pkg/ext.so".into(), fingerprint: (0, None), elf, cuda };
    let (name, location, wheel) = ("input".into(), "input".into(), Wheel::default());
    let package = Package { name, kind: input::Kind::Wheel, location, wheel, entries: vec![], links: vec![] };
    let facts = Distribution { package, files: vec![file], impostors: HashMap::new(), unreadable: vec![] };
    CONFIG.with(|config| {
        let links = check::resolve(&facts, config);
        let (known, mut judge, mut gaps) = (Knowledge::new(&links, &[]), Judge::new(config), Gaps::default());
        inspect::text(&known, true);
        judge.judge(&known, &mut gaps);
        let report = judge.into_report(gaps);
        for format in [Format::Human, Format::Github] {
            assert!(!report::render(&report, format, false).contains("##["));
        }
    });
}

/// Fatbin containers, and the decompression of their cubins.
pub fn fatbin(bytes: &[u8]) {
    let (source, limits) = (bytes.to_vec(), Limits { fatbin_size: 8 << 20, ..Limits::default() });
    let _ = scan::read_device_code(&source, &limits);
}

/// Text as a rule, whose cases are then run, and as a config.
pub fn rules(text: &str) {
    let document = Document::new("fuzz.toml", text);
    let as_rule = Rule::load(&document).map(|rule| rule.cases.iter().for_each(|case| drop(case.run(&rule))));
    for mistake in [as_rule.err(), document.parse::<Options>().err()].into_iter().flatten() {
        report::mistake(&mistake, false);
    }
}
