//! Published wheels with faults from public reports, and their sound twins. The verdicts are model-labelled.

use std::collections::BTreeSet;

use crate::support::{Outcome, Sandbox, fetch, items, texts};

const LISTINGS: [(&str, &str); 3] = [
    ("reports", include_str!("../../report-wheels.tsv")),
    ("corpus", include_str!("../../corpus.tsv")),
    ("large", include_str!("../../large-wheels.tsv")),
];
const SITE: &str = "env/lib/python3.12/site-packages";

struct Row {
    words: Vec<&'static str>,
    expect: &'static str,
}

/// The group and the file name of the wheel that `{name-version}` stands for.
fn wheel(word: &str) -> Option<(&'static str, &'static str)> {
    let start = format!("{}-", word.strip_prefix('{')?.strip_suffix('}')?);
    let files = LISTINGS.iter().flat_map(|(group, text)| text.split('\t').map(move |cell| (*group, cell)));
    Some(
        files
            .into_iter()
            .find(|(group, cell)| {
                cell.starts_with(&start) && (*group != "corpus" || cell.ends_with("x86_64.whl"))
            })
            .unwrap(),
    )
}

pub fn path(word: &str) -> String {
    wheel(word).map_or(word.into(), |(group, file)| fetch(group).join(file).to_str().unwrap().into())
}

fn check_rows(are_large: bool) {
    let cells =
        include_str!("../../reports.tsv").lines().skip(1).map(|line| Vec::from_iter(line.split('\t')));
    let mut rows: Vec<_> =
        cells.map(|cells| Row { words: cells[0].split(' ').collect(), expect: cells[1] }).collect();
    rows.retain(|row| are_large || !row.has_wheel_of("large"));
    assert!(rows.len() > 25);
    for row in rows {
        let (sandbox, words) = (Sandbox::new(), Vec::from_iter(row.words.iter().map(|word| path(word))));
        let on_wheels = sandbox.json(&Vec::from_iter(words.iter().map(String::as_str)));
        row.hold(&on_wheels);
        // Installing PyTorch and running ldd on it takes most of a minute.
        if (row.words.contains(&"doctor") || row.words.contains(&"--with"))
            && (are_large || !row.has_wheel_of("corpus"))
            && row.words.iter().filter_map(|word| wheel(word)).all(|(_, file)| !file.contains("-cp311-"))
        {
            row.install(&sandbox);
            let installed = sandbox.json(&["doctor", "env", "--ignore", "requirement-unmet"]);
            // Installed without its dependencies, a package may not import, and no symbol is then judged.
            let lacks_nothing = !texts(&installed.value()["imports"], "verdict").contains(&"fails".into());
            row.hold(if row.words[0] == "doctor" && lacks_nothing { &installed } else { &on_wheels });
            let [blamed, among_wheels] = [&installed, &on_wheels].map(|each| {
                let files = errors(each, "symbol-undefined").into_iter().map(|(file, _)| file);
                BTreeSet::from_iter(files.map(|file| file.split('/').next().unwrap().to_string()))
            });
            assert!(
                blamed == among_wheels || (!lacks_nothing && blamed.is_subset(&among_wheels)),
                "{:?}",
                row.words
            );
            agree_with_ldd(&sandbox, &installed);
        }
    }
}

#[test]
fn each_reported_fault_is_found_and_its_twin_passes() {
    check_rows(false);
}

#[test]
#[ignore = "downloads 1.8 GB, and installs PyTorch many times"]
fn the_same_holds_for_large_wheels() {
    check_rows(true);
}

/// The file and the subject of each error of a rule.
fn errors(outcome: &Outcome, rule: &str) -> BTreeSet<(String, String)> {
    let kinds = outcome.column("rule").into_iter().zip(outcome.column("level"));
    let all = kinds.zip(outcome.column("file").into_iter().zip(outcome.column("subject")));
    all.filter(|((own, level), _)| own == rule && level == "error").map(|(_, place)| place).collect()
}

impl Row {
    fn has_wheel_of(&self, group: &str) -> bool {
        self.words.iter().filter_map(|word| wheel(word)).any(|(own, _)| own == group)
    }

    fn hold(&self, outcome: &Outcome) {
        let has_verdict = self.words[0] != "summary";
        let [rules, messages] =
            ["rule", "message"].map(|key| if has_verdict { outcome.column(key) } else { Vec::new() });
        for word in self.expect.split(' ') {
            let (kind, value) = word.split_once(':').unwrap_or((word, ""));
            let holds = match kind {
                "quiet" => outcome.code == 0 && rules.is_empty(),
                "exit" => value.split('|').any(|code| code == outcome.code.to_string()),
                "no" => rules.iter().all(|rule| rule != value),
                "says" if matches!(self.words[0], "summary" | "diff") => outcome.stdout.contains(value),
                "says" => messages
                    .iter()
                    .chain(&outcome.column("file"))
                    .chain(&outcome.column("help"))
                    .any(|text| text.contains(value)),
                "silent" => !outcome.stdout.contains(value),
                level => {
                    let (id, file) = value.split_once('@').unwrap_or((value, ""));
                    let (levels, files) = (outcome.column("level"), outcome.column("file"));
                    (0..rules.len())
                        .any(|at| levels[at] == level && rules[at] == id && files[at].starts_with(file))
                }
            };
            assert!(holds, "{:?} {word}: {}", self.words, outcome.stdout);
        }
    }

    fn install(&self, sandbox: &Sandbox) {
        let tools = fetch("tools").join("bin");
        Outcome::of(sandbox.command(tools.join("python3")).args(["-m", "venv", "--without-pip", "env"]))
            .exits(0);
        for word in self.words.iter().filter(|word| wheel(word).is_some()) {
            let mut pip = sandbox.command(tools.join("pip"));
            pip.args([
                "--python",
                "env/bin/python",
                "install",
                "--no-index",
                "--no-deps",
                "--no-compile",
                &path(word),
            ]);
            Outcome::of(&mut pip).exits(0);
        }
    }
}

/// `ldd -r` sees every folder of libraries, which stands for Python loading each dependency first.
fn agree_with_ldd(sandbox: &Sandbox, outcome: &Outcome) {
    let paths = walkdir::WalkDir::new(sandbox.path(SITE)).into_iter().map(|entry| entry.unwrap().into_path());
    let mut libraries: Vec<_> = paths.map(|path| path.to_str().unwrap().to_string()).collect();
    libraries.retain(|path| path.ends_with(".so") || path.contains(".so."));
    let folders = BTreeSet::from_iter(libraries.iter().map(|path| path.rsplit_once('/').unwrap().0));
    let ldd = |path: &str, preload: &str| {
        let own = path.rsplit_once('/').unwrap().0;
        let search = Vec::from_iter([own].into_iter().chain(folders.iter().copied())).join(":");
        let mut command = sandbox.command("ldd");
        command.args(["-r", path]).env("LD_LIBRARY_PATH", search).env("LD_PRELOAD", preload);
        let listing = Outcome::of(&mut command);
        listing.stdout + &listing.stderr
    };
    let installed = |file: &str| sandbox.path(SITE).join(file).to_str().unwrap().to_string();

    let has = |name: &str| libraries.iter().any(|path| path.contains(name));
    let owned =
        [("_ZN3c10", "libc10"), ("_ZNK3c10", "libc10"), ("_ZN2at", "libc10"), ("_ZN5torch", "libc10")];
    let owned =
        owned.into_iter().chain([("torch_", "libc10"), ("nccl", "libnccl"), ("__nvJitLink", "libnvJitLink")]);
    let prefixes: Vec<_> = owned.filter(|(_, library)| has(library)).map(|(prefix, _)| prefix).collect();
    let mut real = BTreeSet::new();
    let listings: Vec<_> =
        libraries.iter().map(|path| (path.rsplit('/').next().unwrap(), ldd(path, ""))).collect();
    // A library that another loads may take symbols from that one, so it is judged there.
    let is_root =
        |name: &str| listings.iter().all(|(_, listing)| !listing.contains(&format!("\t{name} => /")));
    for line in listings.iter().filter(|(name, _)| is_root(name)).flat_map(|(_, listing)| listing.lines()) {
        let Some((symbol, file)) =
            line.strip_prefix("undefined symbol: ").and_then(|rest| rest.split_once("\t("))
        else {
            continue;
        };
        if prefixes.iter().any(|prefix| symbol.starts_with(prefix)) {
            real.insert(std::fs::canonicalize(file.trim_end_matches(')')).unwrap());
        }
    }
    let found = errors(outcome, "symbol-undefined");
    let blamed =
        BTreeSet::from_iter(found.iter().map(|(file, _)| std::fs::canonicalize(installed(file)).unwrap()));
    assert!(blamed.is_subset(&real), "{blamed:?}");
    // No library is blamed while another that the file needs is missing.
    let faults = sandbox.json(&["inspect", "--doctor", "env", "--table=fault"]).value();
    let lacking = items(&faults["rows"]).iter().filter(|row| !row["columns"]["library"].is_null());
    let with_fault = Vec::from_iter(lacking.flat_map(|row| items(&row["columns"]["files"])));
    for file in
        real.iter().filter(|file| !with_fault.iter().any(|name| file.ends_with(name.as_str().unwrap())))
    {
        assert!(ldd(file.to_str().unwrap(), "").contains("=> not found"), "{file:?}");
    }
    for (file, symbol) in found {
        assert!(
            ldd(&installed(&file), "").contains(&format!("undefined symbol: {symbol}")),
            "{file} {symbol}"
        );
    }
    for (file, name) in errors(outcome, "needed-missing") {
        assert!(ldd(&installed(&file), "").contains(&format!("{name} => not found")), "{file} {name}");
    }

    // Python's own symbols are undefined whichever copy comes first.
    let undefined = |path: &str, preload| ldd(path, preload).matches("undefined symbol: _Z").count();
    let copies: Vec<_> = libraries.iter().filter(|path| path.ends_with("/libhighs.so.1")).collect();
    let users =
        libraries.iter().filter(|path| path.ends_with("/libortools.so.9") || path.contains("/highspy/_core"));
    let clashes = users.filter(|user| copies.iter().any(|copy| undefined(user, copy) > undefined(user, "")));
    assert_eq!(clashes.count(), errors(outcome, "soname-clash").len());
}
