//! What the loader refuses does not pass: each byte of a real library's headers and dynamic entries, changed.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::support::dlopen::Opener;
use crate::support::{Sandbox, Zip, texts};

const SOURCE: &str = "int puts(const char *); __thread int calls; int (*printer)(const char *) = puts;
    int helper(void) { return ++calls; } static int own; int *where = &own;
    void *PyInit_ext(void) { return (void *)(long)(puts(\"\") + helper()); }";

/// The file header, the program headers and the dynamic entries.
fn places(file: &[u8]) -> Vec<usize> {
    let elf = goblin::elf::Elf::parse(file).unwrap();
    let dynamic = elf.program_headers.iter().find(|header| header.p_type == 2).unwrap().p_offset as usize;
    let entries = dynamic..dynamic + 16 * elf.dynamic.unwrap().dyns.len();
    (0..64 + 56 * elf.program_headers.len()).chain(entries).collect()
}

#[test]
fn under_one_percent_of_what_dlopen_refuses_passes() {
    let changes = std::env::var("CHANGES").map_or(2, |changes| changes.parse().unwrap());
    for opener in Opener::all() {
        let sandbox = Sandbox::new();
        let build = if opener.is_musl() { r#"lib ext.so "$(outside libc.so)""# } else { "libc_lib ext.so" };
        sandbox.build(SOURCE, &format!("mkdir pkg && cd pkg && {build} -s -Wl,-z,noseparate-code"));
        let original = std::fs::read(sandbox.path("pkg/ext.so")).unwrap();
        opener.open(&sandbox.path("pkg/ext.so")).exits(0);
        sandbox.pack(&opener.wheel_name(), &[]);
        sandbox.json(&[&opener.wheel_name()]).finds(&[]);

        let mut random = fastrand::Rng::with_seed(1);
        let mut mutants = Vec::new();
        for at in places(&original) {
            // A flipped bit stays close to a sound value, and a random byte does not.
            let flips =
                (0..changes).map(|number| if number % 2 == 0 { 1 << random.u8(..8) } else { random.u8(1..) });
            mutants.extend(
                flips
                    .collect::<std::collections::BTreeSet<u8>>()
                    .into_iter()
                    .map(|flip| (at, original[at] ^ flip)),
            );
        }
        let refusal = |&(at, value): &(usize, u8)| {
            let (name, mut file) = (format!("{at}.{value}"), original.clone());
            file[at] = value;
            sandbox.write(&name, &file);
            let outcome = opener.open(&sandbox.path(&name));
            let wheel = format!("refused/{name}/{}", opener.wheel_name());
            [1, 127].contains(&outcome.code).then(|| {
                sandbox.write(&wheel, Zip::wheel(&[("pkg/ext.abi3.so", file)]).build());
                (wheel, outcome.stderr)
            })
        };
        let mut refused: Vec<_> = mutants.par_iter().filter_map(refusal).collect();
        let (report, total) = (sandbox.json(&["refused"]).value(), refused.len());
        let caught: HashSet<_> =
            ["findings", "unreadable"].iter().flat_map(|list| texts(&report[list], "input")).collect();
        refused.retain(|(wheel, _)| !caught.contains(wheel));
        println!("{}: {} changes, {total} refused, {} pass", opener.platform, mutants.len(), refused.len());
        assert!(total >= 100 && refused.len() * 100 < total, "{} of {total}: {refused:#?}", refused.len());
    }
}
