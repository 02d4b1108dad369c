//! Hashes of a file's facts, which show that a copy differs from its original only in the edit.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::read::elf::edit::FILLER_NAME;
use crate::read::elf::{Elf, Linkage};
use crate::read::scan::cuda::Cuda;
use crate::read::scan::{File, read_tables};
use crate::support::{Choice, ErrorKind, Limits, ReadResult, Source};

pub struct Fingerprint {
    facts: Vec<(&'static str, u64)>,
    /// A copy's alignments may be larger.
    alignments: [Option<u64>; 2],
}

impl Fingerprint {
    /// The fingerprint that a file should have with another linkage.
    pub fn expected(original: &dyn Source, linkage: &Linkage, limits: &Limits) -> ReadResult<Self> {
        let File { mut elf, cuda, .. } = read_tables(original, "", limits, true)?;
        elf.set_linkage(linkage);
        Ok(Self::of(&elf, &cuda))
    }

    pub fn confirm(&self, copy: &dyn Source, limits: &Limits) -> ReadResult<()> {
        let File { elf, cuda, .. } = read_tables(copy, "", limits, true)?;
        let found = Self::of(&elf, &cuda);
        let is_coarser = self.alignments.iter().zip(found.alignments).any(|(before, after)| after < *before);
        let differing = self.facts.iter().zip(&found.facts).find(|(a, b)| a != b).map(|((name, _), _)| *name);
        match differing.or(is_coarser.then_some("alignment")) {
            Some(name) => {
                Err(ErrorKind::Unsupported.because(format!("the edit would also change its {name}")))
            }
            None => Ok(()),
        }
    }

    fn of(elf: &Elf, cuda: &Cuda) -> Self {
        const PAGE: u64 = 64 << 10;
        let symbols = elf.symbols.all().map(|symbol| {
            let kind = (
                symbol.defined,
                symbol.exported,
                symbol.visible,
                symbol.weak,
                symbol.function,
                symbol.looked_up,
            );
            hash((symbol.name, kind, symbol.size, elf.symbols.version_of(&symbol)))
        });
        let needs = elf.version_needs.iter().map(|need| hash((&need.library, &need.version, need.weak)));
        let objects = cuda.device_code.iter().flat_map(|code| code.objects.iter().flatten());
        let sections =
            elf.sections.as_deref().into_iter().flatten().filter(|section| section.name != FILLER_NAME);
        let facts = vec![
            (
                "kind",
                hash((
                    elf.kind.name(),
                    &elf.machine,
                    elf.bits,
                    elf.little_endian,
                    &elf.interpreter,
                    &elf.soname,
                )),
            ),
            ("needed libraries", hash((&elf.needed, &elf.filters))),
            ("search paths", hash((&elf.rpath, &elf.runpath))),
            ("stack", hash(elf.executable_stack)),
            ("symbols", unordered(symbols)),
            ("versions", hash((unordered(needs), &elf.version_definitions))),
            ("sections", unordered(sections.map(|section| hash(&section.name)))),
            ("thread-local storage", hash((elf.tls_size, elf.initial_exec.len()))),
            ("CPU level", hash(elf.cpu_levels)),
            ("defects", hash(elf.defects.len())),
            ("device code", hash(Vec::from_iter(objects.map(|object| (&object.bytes, object.targets()))))),
        ];
        Self {
            facts,
            alignments: [elf.alignment, elf.layout_alignment].map(|size| size.map(|size| size.min(PAGE))),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A rebuilt table may be in another order.
fn unordered(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}
