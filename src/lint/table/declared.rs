//! Tables about what a wheel declares that it needs.

use super::define::{Defined, Definition, FileContext, Row};
use super::schema::Mark;
use crate::engine::imports::Imports;
use crate::engine::loader::search_path;
use crate::engine::provider::{Answer, Dependency, VersionFit};
use crate::engine::resolve::Resolution;
use crate::engine::resolve::vendored::exclude_options;
use crate::read::input::SITE_PACKAGES;
use crate::read::model::{Dotted, ShellWords, texts};
use crate::read::scan::cuda::libraries;
use crate::support::{LibraryName, sample};

pub fn dependency<'a>() -> Defined<'a> {
    let about = "A `Requires-Dist` that applies on the wheel's platform. \
                 Lines for one name that apply together are joined.";
    let mut table = Definition::per_input("dependency", about, |at| at.subject.dependencies().iter());
    table.mark(|row| Mark::new("requires", row.requirement.text()));
    table.column("name", "The normalised project name", |row| row.name());
    table.column("extras", "The extras that the requirement asks for", |row| texts(&row.requirement.extras));
    table.column("specifier", "Such as `>=12,<13`", |row| {
        Some(row.requirement.specifier()).filter(|specifier| !specifier.is_empty())
    });
    for (index, name) in ["lower", "upper"].into_iter().enumerate() {
        table.column(
            name,
            "This bound of the specifier, whether or not the bound itself is admitted",
            move |row| Some(Dotted(texts(row.requirement.bounds()[index]?.release()).join("."))),
        );
    }
    table.column("build", "The label of a pinned build, such as `cu128`", |row| row.requirement.local());
    table.column("pins-minor", "All admitted versions have the same major and minor", |row| {
        row.requirement.pins_minor()
    });
    let about = "The CUDA majors that it admits; absent where it says nothing about CUDA";
    table.column("toolkit-majors", about, |row| row.toolkit_majors());
    table.column(
        "replacement",
        "Where its name is a placeholder that cannot be installed, the real name",
        |row| row.replacement.clone(),
    );
    table.done()
}

struct Supplied<'a> {
    name: &'a str,
    library: LibraryName<'a>,
    suppliers: Vec<&'a Dependency>,
    /// The import that needs the newest toolkit, by its name.
    newest: Option<([u32; 2], String)>,
}

struct Looseness<'a> {
    dependency: &'a Dependency,
    admitted: String,
    tighter: String,
}

impl<'a> Supplied<'a> {
    /// `None` if any requirement is tight, since that one binds the installer whatever the others admit.
    fn looseness(&self) -> Option<Looseness<'a>> {
        let mut loose = None;
        for &dependency in &self.suppliers {
            match dependency.fit(&self.library, self.newest.as_ref().map(|(floor, _)| *floor)) {
                VersionFit::Tight => return None,
                VersionFit::Loose { admitted, tighter } => {
                    loose = loose.or(Some(Looseness { dependency, admitted, tighter }))
                }
                VersionFit::Unknown => {}
            }
        }
        loose
    }

    fn folders(&self) -> Vec<String> {
        self.suppliers.iter().flat_map(|supplier| supplier.folders_of(&self.library)).collect()
    }
}

pub fn supplied<'a>() -> Defined<'a> {
    let about = "A needed library that a declared dependency supplies, going by its name.";
    let mut table = Definition::per_file("supplied", about, supplied_libraries);
    table.mark(|row| Mark::new("NEEDED", row.name));
    table.column("name", "The library", |row| row.name);
    table.column(
        "requirement",
        "The requirement that is too loose, or else the first that provides the library",
        |row| row.looseness().map_or(row.suppliers[0], |loose| loose.dependency).requirement.text(),
    );
    table.column(
        "admits",
        "Versions that the requirement admits, and that lack the library or an import",
        |row| Some(row.looseness()?.admitted),
    );
    table.column("tighter", "A requirement that excludes those versions", |row| {
        Some(row.looseness()?.tighter)
    });
    table.column("newest-import", "The import whose name says that it needs the newest toolkit", |row| {
        row.newest.as_ref().map(|(_, name)| name.clone())
    });
    table.column("folder", "Where in site-packages the library gets installed, if known", |row| {
        row.folders().into_iter().next()
    });
    table.column("entry", "The search path that would lead there", |row| {
        search_path::entry_between(
            row.at.file().folder(),
            &format!("{SITE_PACKAGES}/{}", row.folders().first()?),
        )
    });
    table.column(
        "searched",
        "Under every root, a search path leads to `folder` by the time that the library is needed",
        |row| row.at.alone().loader.searches_for(row.at.id, row.name, &row.folders()),
    );
    let about = "Where `searched` is false, the import loads the library first, or a framework is taken to";
    table.column("loaded-first", about, |row| {
        let imports = row.imports()?;
        let is_frameworks = row.suppliers.iter().any(|supplier| supplier.loads_first());
        let is_refuted = imports.earlier_load(row.at.id, row.name) == Some(Answer::No);
        Some(imports.is_loaded_first(row.at.subject, row.at.id, row.name) || (is_frameworks && !is_refuted))
    });
    table.column(
        "stops-import",
        "Where `searched` is false, an import fails for want of the library",
        |row| Some(row.imports()?.stops_import(row.at.id, Some(row.name))),
    );
    table.done()
}

impl<'a> Row<'a, Supplied<'a>> {
    /// `None` where a search finds the library, so that no plan is needed.
    fn imports(&self) -> Option<&'a Imports> {
        (!self.at.alone().searches_supplier(self.at.id, self.name)).then(|| self.at.imports())
    }
}

fn supplied_libraries(at: FileContext<'_>) -> Vec<Supplied<'_>> {
    let (file, mut rows) = (at.file(), Vec::new());
    for need in
        at.alone().needs[at.id].iter().filter(|need| matches!(need.resolution, Resolution::Dependency(_)))
    {
        let library = LibraryName::parse(&need.name);
        let suppliers = at.subject.dependencies().suppliers(&library);
        if suppliers.is_empty() || need.name.contains('/') {
            continue;
        }
        let own = file
            .cuda
            .api_symbols(&file.elf)
            .filter(|(symbol, owner)| !symbol.defined && !symbol.weak && owner.stem.matches(library.stem));
        let newest = own
            .filter_map(|(symbol, _)| Some((libraries::toolkit_in_name(symbol.name)?, symbol.text())))
            .max();
        rows.push(Supplied { name: &need.name, library, suppliers, newest });
    }
    rows
}

pub fn vendored_framework<'a>() -> Defined<'a> {
    let about = "A framework, such as PyTorch, of whose core libraries the input holds a copy.";
    let mut table = Definition::per_input("vendored-framework", about, |at| at.subject.vendored_frameworks());
    table.column("name", "Its package, such as `torch`", |row| row.name());
    table.column("sample", "The paths of a few copies, and a count", |row| sample(row.paths()));
    table.column("requirement", "The requirement that installs the framework", |row| row.requirement());
    table.column("imported", "A Python member imports it", |row| row.is_imported());
    table.column("only-programs", "Programs load the copies, and no library does", |row| {
        row.is_only_for_programs()
    });
    table.column("excludes", "The options that keep auditwheel from copying them", |row| {
        ShellWords(exclude_options(row.name()))
    });
    table.done()
}
