//! The table of torch's releases that a wheel admits and does not work with.

use std::collections::BTreeSet;

use super::define::{Defined, Definition, FileContext, Row};
use super::schema::Mark;
use super::torch::{range, range_columns};
use crate::engine::provider::torch::{API, NAME, ReleaseSet, string_import};
use crate::engine::resolve::TorchRange;
use crate::read::model::FileId;
use crate::support::brief;

#[apply(choice)]
enum TorchMisfitKind {
    Symbols,
    Cuda,
}

struct TorchMisfit<'a> {
    range: TorchRange<'a>,
    kind: TorchMisfitKind,
    releases: ReleaseSet,
    file: FileId,
    /// Each symbol or library, with the releases that have it.
    missing: Vec<(&'a str, ReleaseSet)>,
}

fn misfits(at: FileContext<'_>) -> Vec<TorchMisfit<'_>> {
    let Some(range) = range(at) else { return Vec::new() };
    let Some(admitted) = range.admitted().filter(|_| range.unknown().is_none()) else { return Vec::new() };
    [lacking_symbols(range, admitted), other_cuda(range, admitted)].into_iter().flatten().collect()
}

/// A name that no release has is in the `unresolved` table instead.
fn lacking_symbols(range: TorchRange<'_>, admitted: ReleaseSet) -> Option<TorchMisfit<'_>> {
    let releases = (admitted - range.resolving()).some()?;
    let (file, fit) = range.fits().min_by_key(|(_, fit)| (fit.releases() & releases).len())?;
    let missing = fit.missing_from(releases).collect();
    Some(TorchMisfit { range, kind: TorchMisfitKind::Symbols, releases, file, missing })
}

fn other_cuda(range: TorchRange<'_>, admitted: ReleaseSet) -> Option<TorchMisfit<'_>> {
    let releases = (admitted.preferring(range.built_for()) - range.with_its_cuda()).some()?;
    let worst = range.cuda_from_torch().min_by_key(|each| (each.releases & releases).len())?;
    let missing = vec![(worst.need.name.as_str(), worst.releases)];
    Some(TorchMisfit { range, kind: TorchMisfitKind::Cuda, releases, file: worst.file, missing })
}

pub fn torch_misfit<'a>() -> Defined<'a> {
    let about = "[Releases of torch](torch.md) that the input's requirement admits, and whose default build \
                 lacks its imports or brings another CUDA.";
    let mut table = Definition::per_input("torch-misfit", about, misfits);
    table.mark(|row| {
        let label = if row.kind == TorchMisfitKind::Cuda { "NEEDED" } else { "imports" };
        Mark { file: Some(row.file), ..Mark::new(label, row.missing[0].0) }
    });
    table.column("kind", "What those releases lack", |row| row.kind);
    table.column("releases", "Those releases, in words", |row| row.releases.to_string());
    table.column("requirement", "The requirement on torch", |row| {
        Some(row.range.requirements().next()?.text())
    });
    table.column("sample", "The library; or the shortest symbol, demangled, and a count", |row| {
        match row.kind {
            TorchMisfitKind::Symbols => brief(row.missing.iter().map(|(name, _)| *name)),
            TorchMisfitKind::Cuda => row.missing[0].0.into(),
        }
    });
    table.column("cuda", "The CUDA majors of their default builds", |row| {
        BTreeSet::from_iter(row.releases.iter().filter_map(|release| release.cuda_major()))
    });
    table.column(
        "same-cuda",
        "The requirement for the admitted releases that bring the input's CUDA",
        |row| {
            let fitting =
                (row.range.admitted()? & row.range.built_for() & row.range.with_its_cuda()).some()?;
            row.range.is_stable().then(|| row.range.narrowed(&fitting.specifier()))
        },
    );
    table.column("other-abi", "They all have the other `std::string` ABI than the file", has_other_abi);
    table.column("narrowed-by", "Other requirements that may keep an installer from them", narrowed_by);
    table.column(
        "other-patch",
        "The requirement admits only patch releases that are not in the index, and those may have the \
         imports",
        may_differ_by_patch,
    );
    range_columns(&mut table);
    table.done()
}

fn has_other_abi(row: &Row<TorchMisfit>) -> bool {
    let mut imports = row.at.set()[row.file].elf.symbols.imports().filter_map(string_import);
    imports.any(|import| row.releases.iter().all(|release| release.cxx11_abi != import.is_cxx11))
}

/// A bound on torchvision is one on torch too.
fn narrowed_by(row: &Row<TorchMisfit>) -> Vec<String> {
    let is_pinned = row.range.requirements().all(|requirement| requirement.pins_minor());
    let others = row.at.subject.dependencies().providers_of(&API).into_iter();
    let bounded = others.filter(|each| each.name() != NAME && each.requirement.bounds() != [None, None]);
    bounded.filter(|_| !is_pinned).map(|each| each.requirement.text()).collect()
}

/// A symbol of the minor release before may have gone only with a patch release.
fn may_differ_by_patch(row: &Row<TorchMisfit>) -> bool {
    let indexed =
        ReleaseSet::all_that(|release| row.range.requirements().any(|each| each.admits(&release.version)));
    (row.releases & indexed).is_empty()
        && row.missing.iter().all(|(_, having)| (row.releases - *having - having.successors()).is_empty())
}
