//! Seeded properties.

use fastrand::Rng;
use rayon::prelude::*;

use crate::support::elf::{NEEDED, RPATH, RUNPATH, SONAME};
use crate::support::{ELFCHECK, Elf, Member, Method, Outcome, ROOT, Sandbox, WHEEL, Zip, corpus_wheel};

fn random_files(random: &mut Rng) -> Vec<(String, Vec<u8>)> {
    let names = [
        (NEEDED, "libcuda.so"),
        (NEEDED, "lib1.so"),
        (NEEDED, "lib2.so"),
        (NEEDED, "libcudart.so.12"),
        (NEEDED, "libcudart.so.13"),
        (RUNPATH, "/build:"),
        (RPATH, "$ORIGIN"),
        (SONAME, "lib1.so"),
    ];
    let file = |number| {
        let mut elf = names
            .iter()
            .filter(|_| random.u8(..3) == 0)
            .fold(Elf::default(), |elf, (tag, text)| elf.with(*tag, text));
        // The string lands anywhere, including across the scanner's windows.
        elf.body = vec![b' '; (random.usize(1..6) << 18) - random.usize(..900)];
        elf.body.extend(b"\0libcublas.so\0");
        elf.imports = vec!["dlopen".into()];
        (format!("demo/lib{number}.so"), elf.build())
    };
    (0..8).map(file).collect()
}

fn repack(random: &mut Rng, files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut member = |(name, content): &(String, Vec<u8>)| {
        Member::packed(
            name,
            content,
            [Method::Stored, Method::Deflate, Method::Deflate, Method::Bzip2][random.usize(..4)],
            random.u32(1..10),
        )
    };
    let members = files.iter().map(&mut member).collect();
    let mut zip = Zip {
        members,
        zip64: random.bool(),
        descriptors: random.bool(),
        comment: vec![b'x'; random.usize(..99)],
    }
    .with_metadata(WHEEL, &[]);
    random.shuffle(&mut zip.members);
    zip.build()
}

#[test]
fn neither_repacking_nor_jobs_change_the_output() {
    (0..16).into_par_iter().for_each(|seed| {
        let (sandbox, random) = (Sandbox::new(), &mut Rng::with_seed(seed));
        let files = random_files(random);
        let outputs = ["1", "2", "7"].map(|jobs| {
            sandbox.write(WHEEL, repack(random, &files));
            ["human", "json", "sarif", "github"]
                .map(|format| sandbox.run(&[WHEEL, "--jobs", jobs, "--format", format]).stdout)
        });
        assert!(outputs.iter().all(|output| *output == outputs[0]), "seed {seed}");
        assert_eq!(outputs[0][1].matches("\"stub-dlopen\"").count(), files.len(), "seed {seed}");
    });
}

#[test]
fn fetched_jobs_do_not_change_the_output_on_a_published_wheel() {
    let report = |jobs| Sandbox::new().json(&[&corpus_wheel("bitsandbytes"), "--jobs", jobs]).exits(1).stdout;
    assert_eq!(report("1"), report("16"));
}

fn mutate(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..6) {
        // Headers and tables lie at both ends.
        let near = random.usize(..bytes.len().min(1500));
        let at = [near, bytes.len() - 1 - near, random.usize(..bytes.len())][random.usize(..3)];
        let end = bytes.len().min(at + (1 << random.u8(..4)));
        match random.u8(..12) {
            0 => bytes.truncate(at + 1),
            1..4 => bytes[at..end].fill(0xff),
            4..6 => bytes[at..end].fill(0),
            _ => bytes[at] = random.u8(..),
        }
    }
    bytes
}

/// `Outcome::of` fails on a panic, and `timeout` turns a hang into another exit code.
fn survives(sandbox: &Sandbox, arguments: &[&str], seed: u64) -> Outcome {
    let outcome = Outcome::of(sandbox.command("timeout").args(["60", ELFCHECK]).args(arguments));
    assert!((0..=2).contains(&outcome.code), "seed {seed}: exit {}\n{}", outcome.code, outcome.stderr);
    outcome
}

#[test]
fn fetched_no_mutation_of_a_library_or_a_wheel_panics_or_hangs() {
    let built = Sandbox::new();
    built.build(
        "int cuInit(int); int hook(void) { return cuInit(0); }",
        r#"mkdir pkg && cd pkg && kernel "$COMMON/kernel.cu" -arch=sm_90 -Xfatbin -compress-all
           libc_lib kernel.so ../kernel.o "$RUNTIMES/libcudart.so.13" \
               '-Wl,-rpath,$ORIGIN:/build,-z,noseparate-code' && cross x86 i686.so"#,
    );
    built.pack(WHEEL, &["torch; os_name == 'posix'"]);
    let originals = [("pkg/kernel.so", "so"), ("pkg/i686.so", "so"), (WHEEL, "whl")]
        .map(|(name, suffix)| (std::fs::read(built.path(name)).unwrap(), suffix));
    (0..20).into_par_iter().for_each(|seed| {
        let (sandbox, random) = (Sandbox::new(), &mut Rng::with_seed(seed));
        for (number, (original, suffix)) in originals.iter().cycle().take(300).enumerate() {
            sandbox.write(&format!("{number}.{suffix}"), mutate(random, original));
        }
        let flags =
            [".", "--cuda-major=13", "--cuda-arch=90", "--require-symbol=absent", "--torch-cxx11-abi=1"];
        let report = survives(&sandbox, &flags, seed).says("not checked:").stdout;
        assert!(report.contains("\nChecked ") && !report.contains("Checked 0 "), "seed {seed}");
        survives(&sandbox, &["inspect", "--symbols", "."], seed);
    });
}

#[test]
fn no_mutation_of_a_rule_or_a_config_panics_or_hangs() {
    for (folder, flag) in [("rules", "test"), ("examples", "--config")] {
        let mut paths: Vec<_> = std::fs::read_dir(format!("{ROOT}/{folder}"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file())
            .collect();
        paths.sort();
        (0..200).into_par_iter().for_each(|seed| {
            let (sandbox, random) = (Sandbox::with_faulty_wheel(), &mut Rng::with_seed(seed));
            let mut text: Vec<_> =
                std::fs::read_to_string(&paths[random.usize(..paths.len())]).unwrap().chars().collect();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..text.len());
                text[at] = random.choice("{}[]\"'.=#\\\n\té0_".chars().collect::<Vec<_>>()).unwrap();
            }
            sandbox.write("mutant.toml", text.into_iter().collect::<String>());
            survives(&sandbox, &[flag, "mutant.toml", WHEEL][..if flag == "test" { 2 } else { 3 }], seed);
        });
    }
}
