//! `symbol-undefined` against `dlopen(RTLD_NOW)`, on generated trees that the real linker makes.

use fastrand::Rng;
use rayon::prelude::*;

use crate::support::dlopen::Opener;
use crate::support::{Outcome, Sandbox, items};

const LIBRARIES: usize = 4;
const SYMBOLS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Definition {
    Absent,
    Plain,
    Default(u8),
    /// Only an import of that version finds it.
    Hidden(u8),
}

#[derive(Clone)]
struct Library {
    needs: Vec<usize>,
    /// How many of V1 and V2 it defines.
    versions: u8,
    definitions: [Definition; SYMBOLS],
    imports: Vec<String>,
}

impl Library {
    fn random(random: &mut Rng, number: usize) -> Self {
        let needs = (number + 1..LIBRARIES).filter(|&other| other == number + 1 || random.bool()).collect();
        let import = |symbol| match random.u8(..12) {
            0 => format!(".weak s{symbol}\n.quad s{symbol}\n"),
            // No relocation names this one.
            1 => format!(".globl s{symbol}\n"),
            2..5 if number < LIBRARIES - 1 => format!(".quad s{symbol}\n"),
            _ => String::new(),
        };
        let imports = (0..SYMBOLS).map(import).collect();
        Self { needs, versions: 0, definitions: [Definition::Absent; SYMBOLS], imports }.redefined(random)
    }

    fn redefined(mut self, random: &mut Rng) -> Self {
        self.versions = random.u8(..3);
        self.definitions = [(); SYMBOLS].map(|()| match random.u8(..8) {
            0..4 => Definition::Absent,
            _ if self.versions == 0 => Definition::Plain,
            4 => Definition::Plain,
            5 => Definition::Hidden(random.u8(1..=self.versions)),
            _ => Definition::Default(random.u8(1..=self.versions)),
        });
        self
    }

    /// Links against the libraries in `linked/`. For a few mixes GNU ld writes a version index that the
    /// file does not have, and those give `None`.
    fn build(&self, sandbox: &Sandbox, number: usize, folder: &str) -> Option<()> {
        let mut source = String::from(".section .note.GNU-stack\n.data\n");
        for (symbol, definition) in self.definitions.iter().enumerate() {
            let define = |name: char| format!(".globl {name}{symbol}\n{name}{symbol}: .quad 1\n");
            source += &match definition {
                Definition::Absent => self.imports[symbol].clone(),
                Definition::Plain => define('s'),
                Definition::Default(version) => {
                    define('d') + &format!(".symver d{symbol}, s{symbol}@@V{version}\n")
                }
                Definition::Hidden(version) => {
                    define('d') + &format!(".symver d{symbol}, s{symbol}@V{version}\n")
                }
            };
        }
        sandbox.write("source.s", source);
        sandbox.write(
            "versions",
            (1..=self.versions).map(|version| format!("V{version} {{}};")).collect::<String>(),
        );
        Outcome::of(sandbox.command("as").args(["source.s", "-o", "source.o"])).exits(0);
        let mut link = sandbox.command("ld");
        link.args(["-shared", "source.o", "-rpath", "$ORIGIN", &format!("-o{folder}/lib{number}.so")]);
        link.arg(format!("-soname=lib{number}.so"))
            .args(self.needs.iter().map(|need| format!("linked/lib{need}.so")));
        Outcome::of(link.args((self.versions > 0).then_some("--version-script=versions"))).exits(0);
        let bytes = std::fs::read(sandbox.path(&format!("{folder}/lib{number}.so"))).unwrap();
        let elf = goblin::elf::Elf::parse(&bytes).unwrap();
        let needs: usize = elf.verneed.iter().flatten().map(|need| usize::from(need.vn_cnt)).sum();
        let last = 1 + usize::from(self.versions) + needs;
        elf.versym.iter().flatten().all(|index| usize::from(index.version()) <= last).then_some(())
    }
}

/// Says for each loader whether the tree loads.
fn compare(seed: u64, openers: &[Opener]) -> Option<Vec<bool>> {
    let (sandbox, random) = (Sandbox::new(), &mut Rng::with_seed(seed));
    for folder in ["linked", "pkg"] {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
    }
    for number in (0..LIBRARIES).rev() {
        let library = Library::random(random, number);
        library.build(&sandbox, number, "linked")?;
        // What ships may be another release than the one that the others were linked against.
        if random.bool() {
            library.redefined(random).build(&sandbox, number, "pkg")?;
        } else {
            let [from, to] =
                ["linked", "pkg"].map(|folder| sandbox.path(&format!("{folder}/lib{number}.so")));
            std::fs::copy(from, to).unwrap();
        }
    }
    let loads = |opener: &Opener| {
        sandbox.pack(&opener.wheel_name(), &[]);
        let real = opener.open(&sandbox.path("pkg/lib0.so"));
        let expected: &[&str] = if real.code == 0 { &[] } else { &["symbol-undefined"] };
        let outcome = sandbox.json(&[&opener.wheel_name()]);
        let mut rules = outcome.column("rule");
        rules.dedup();
        assert_eq!(rules, expected, "seed {seed}, {}: {}{}", opener.platform, real.stderr, outcome.stdout);
        let is_named = |finding: &serde_json::Value| real.stderr.contains(finding["file"].as_str().unwrap());
        assert!(real.code != 1 || items(&outcome.value()["findings"]).iter().any(is_named), "seed {seed}");
        real.code == 0
    };
    Some(openers.iter().map(loads).collect())
}

#[test]
fn an_import_is_undefined_exactly_when_dlopen_fails() {
    let openers = Opener::all();
    let seeds = std::env::var("SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    let trees: Vec<_> = (0..seeds).into_par_iter().filter_map(|seed| compare(seed, &openers)).collect();
    for (number, opener) in openers.iter().enumerate() {
        let loading = trees.iter().filter(|loads| loads[number]).count();
        println!("{}: {loading} of {} load", opener.platform, trees.len());
        assert!(loading.min(trees.len() - loading) >= seeds as usize / 10);
    }
}
