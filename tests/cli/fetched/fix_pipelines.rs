//! Generated trees from four linkers, before and after `elfcheck fix`, through what a release pipeline does
//! next. Whatever the real loader runs of the original, it must run of the copy.

use fastrand::Rng;
use rayon::prelude::*;

use super::fix::GROW;
use crate::support::{Outcome, Sandbox, items};

/// A file checks that it works as it starts. With READS_DYNAMIC set, that includes finding its own strings
/// through `_DYNAMIC`, as allocation hooks do. patchelf moves that section, so it is not always asked for.
const SOURCE: &str = r#"
#include <link.h>
#include <stdlib.h>
#include <string.h>
int CALLEE(void);
#ifdef UNUSED_VERSION
int puts(const char *); __attribute__((section(".text.unused"), visibility("hidden"))) int unused(void) {
    return puts("") + getentropy(0, 0);
}
#endif
static __thread int seven = 7;
int NAME(void) { return LEAF ? seven++, seven-- - 1 : CALLEE(); }
__attribute__((constructor)) static void start(void) {
    const char *strings = 0; long needed = -1;
    if (NAME() != 7) abort();
    if (!getenv("READS_DYNAMIC")) return;
    for (ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag; entry++) {
        if (entry->d_tag == DT_STRTAB) strings = (char *)entry->d_un.d_ptr;
        if (entry->d_tag == DT_NEEDED) needed = entry->d_un.d_val;
    }
    if (!strings || needed < 0 || strncmp(strings + needed, "l", 1)) abort();
}
#ifdef PROGRAM
static char zeros[1 << 18];
int main(int count, char **words) { return zeros[count << 9]; }
#endif
"#;

const OPENER: &str =
    "void *dlopen(const char *, int); int main(int n, char **w) { return !dlopen(w[1], 2); }";

const LINKERS: [&str; 4] = ["bfd", "gold", "lld", "mold"];
const FLAGS: [&str; 12] = [
    "-s",
    "-g",
    "-Wl,--build-id=none",
    "-Wl,--build-id=sha1",
    "-Wl,--hash-style=both",
    "-Wl,--hash-style=sysv",
    "-Wl,-z,now,-z,relro",
    "-Wl,-z,max-page-size=65536",
    "-Wl,--disable-new-dtags",
    "-Wl,-rpath,/nowhere",
    "-fcf-protection -nostartfiles",
    "-DUNUSED_VERSION -Wl,--gc-sections",
];
const PATCHELFS: [&str; 3] = ["$OLD_PATCHELFS/patchelf-0.14.3", "$OLD_PATCHELFS/patchelf-0.17.2", "patchelf"];
/// Longer than any search path of either file, so that patchelf has the same work on both.
const LONG_PATH: &str = "$(printf '/%0200d' 0)";
const FILES: [&str; 3] = ["lib2.so", "lib1.so", "tool"];

fn patchelf_step(random: &mut Rng, file: &str) -> String {
    let edit = match random.u8(..4) {
        0 => "--add-needed libdl.so.2".into(),
        1 => "--replace-needed libc.so.6 libc.so.6".into(),
        2 => format!(
            "--force-rpath --set-rpath {LONG_PATH}{}",
            "$(printf 0%0200d 0)".repeat(random.usize(..2))
        ),
        _ => format!("--set-rpath {LONG_PATH}"),
    };
    format!("{} {edit} {file}", random.choice(PATCHELFS).unwrap())
}

/// The program needs the first library, which needs the second.
fn build_script(random: &mut Rng, linker: &str) -> String {
    let mut script = format!("mkdir -p original/pkg; cc -x c - -o open <<< '{OPENER}'; cd original/pkg\n");
    let kind = random.choice(["-pie", "-no-pie"]).unwrap();
    let roles = [
        "-shared -DLEAF=1 -DNAME=two -DCALLEE=two".to_string(),
        "-shared -DLEAF=0 -DNAME=one -DCALLEE=two -L. -l2".into(),
        format!("{kind} -DPROGRAM -DLEAF=0 -DNAME=own -DCALLEE=one -L. -l1 -Wl,--allow-shlib-undefined"),
    ];
    for (file, role) in FILES.iter().zip(roles) {
        let suits = |flag: &&str| *file != "tool" || !flag.contains("nostartfiles");
        let flags = Vec::from_iter(FLAGS.into_iter().filter(|_| random.u8(..4) == 0).filter(suits)).join(" ");
        script += &format!("cc -w -fPIC -B $LINKERS -fuse-ld={linker} $SOURCE -o {file} {role} {flags}\n");
    }
    for file in FILES {
        for _ in 0..random.choice([0, 0, 1, 2]).unwrap() {
            // An old patchelf refuses some files, or spoils them. Such a file then tests nothing.
            let step = patchelf_step(random, file).replace("%0200d", "%020d");
            script += &format!("{step} 2> /dev/null || true\n");
        }
    }
    script
}

/// Each runs on the file `$f`.
fn pipelines(random: &mut Rng) -> Vec<String> {
    let mut all = Vec::from_iter(["true", "strip $f", "strip --strip-debug $f"].map(String::from));
    all.extend(PATCHELFS.map(|patchelf| format!("{patchelf} --set-rpath {LONG_PATH} $f")));
    all.push(format!("{0} --add-needed libdl.so.2 $f", PATCHELFS[1]));
    all.push(format!("strip $f && {}", patchelf_step(random, "$f")));
    all.push(format!("{} && {}", patchelf_step(random, "$f"), patchelf_step(random, "$f")));
    all.push(format!("patchelf --set-rpath {LONG_PATH} $f && strip $f"));
    all
}

/// Prints a line for each pipeline and file: whether the original works after it, and whether the copy does.
fn trial_script(pipelines: &[String]) -> String {
    let mut script = String::from(
        r#"works() {
            f=trial/$2; rm -rf trial; mkdir trial; cp "$1/pkg/$2" trial; chmod +x "$f"
            eval "$3" || return
            [[ $3 == *patchelf* ]] || local -x READS_DYNAMIC=1
            local -x LD_LIBRARY_PATH=helpers
            if [[ $2 == tool ]]; then "$f"; else ./open "$f"; fi
        }
        set +e; mkdir helpers
        cc -w -shared -fPIC $SOURCE -o helpers/lib2.so -DLEAF=1 -DNAME=two -DCALLEE=two
        cc -w -shared -fPIC $SOURCE -o helpers/lib1.so -DLEAF=1 -DNAME=one -DCALLEE=one
        "#,
    );
    for pipeline in pipelines {
        let step = pipeline.replace('\'', "\"");
        script += &format!(
            "for file in {}; do for tree in original fixed/original; do works $tree $file '{step}' \
             &> /dev/null; printf '%s ' $?; done; echo $file '{step}'; done >> results 2> /dev/null\n",
            FILES.join(" ")
        );
    }
    script
}

/// Counts the files that were rebuilt, those that were refused, and the trials in which the original worked.
fn compare(seed: u64) -> [usize; 3] {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(seed));
    let script = build_script(&mut random, LINKERS[seed as usize % LINKERS.len()]);
    sandbox.build(SOURCE, &script);
    sandbox.write("grow.toml", GROW);
    let report = sandbox.json(&["fix", "original", "-w", "fixed", "--rules", "grow.toml"]);
    if report.code == 2 {
        // Only a file that the earlier patchelf spoilt may be unreadable.
        sandbox.run(&["original"]).exits(2);
        return [0; 3];
    }
    sandbox.build(SOURCE, &trial_script(&pipelines(&mut random)));
    let results = sandbox.read("results");
    let working = Vec::from_iter(results.lines().filter(|line| line.starts_with("0 ")));
    let broken = Vec::from_iter(working.iter().filter(|line| !line.starts_with("0 0 ")));
    assert!(broken.is_empty(), "seed {seed}: {broken:#?}\n{script}");
    let complaints = |tree: &str| {
        let command = format!("readelf -W -a {tree}/pkg/* 2>&1 > /dev/null | wc -l");
        Outcome::of(&mut sandbox.bash(&command)).stdout.trim().parse::<u32>().unwrap()
    };
    assert!(complaints("fixed/original") <= complaints("original"), "seed {seed}\n{script}");
    let report = report.value();
    let grown = items(&report["copies"][0]["changes"]).iter();
    let grown = grown.filter(|change| change["after"].as_str().is_some_and(|list| list.ends_with("/has")));
    [grown.count(), items(&report["notices"]).len(), working.len()]
}

#[test]
fn what_worked_on_the_original_works_on_the_copy() {
    let trees = std::env::var("SEEDS").map_or(24, |count| count.parse().unwrap());
    let sum = |a: [usize; 3], b: [usize; 3]| [0, 1, 2].map(|at| a[at] + b[at]);
    let [rebuilt, refused, trials] = (0..trees as u64).into_par_iter().map(compare).reduce(|| [0; 3], sum);
    println!("{rebuilt} files rebuilt, {refused} refused, {trials} trials that the original passed");
    assert!(rebuilt >= trees * 5 / 2 && trials >= trees * 20);
}
