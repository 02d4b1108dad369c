//! Tables about how a container image meets the host's driver.

use super::define::{Defined, Definition};
use super::schema::Mark;
use crate::read::model::texts;

pub const DRIVER_COPY: &str = "driver-copy";
pub const DRIVER_REQUIREMENT: &str = "driver-requirement";

pub fn driver_copy<'a>() -> Defined<'a> {
    let about = "Under `doctor` on an [image](images.md), a folder that the loader searches and that holds \
                 libraries of NVIDIA's driver.";
    let mut table = Definition::per_input(DRIVER_COPY, about, |at| at.context.driver_copies);
    table.mark(|row| Mark::new("folder", row.folder.to_string_lossy()));
    table.column("folder", "With its links followed", |row| row.folder.display().to_string());
    table.column("names", "The libraries", |row| row.names.clone());
    table.column("kind", "What libcuda is, or else the first library", |row| row.kind);
    table.column("found-by", "What leads the loader there", |row| row.lead);
    table
        .column("bare", "Only a name without a version, such as `libcuda.so`, finds it", |row| row.is_bare());
    table.column("branch", "Its driver branch, where its file name tells", |row| row.branch);
    table.column("host", "The branch of `--cuda-driver`", |row| row.at.expect.cuda_driver?.branch());
    table.column("hosts", "The branches of the host's driver that its note lists", |row| texts(&row.hosts));
    table.column("works", "As a compat package, it works over the driver of `--cuda-driver`", |row| {
        row.works_over(row.at.expect.cuda_driver?)
    });
    table.done()
}

pub fn driver_requirement<'a>() -> Defined<'a> {
    let about = "Under `doctor` on an image, a variable that the container toolkit holds the host to.";
    let mut table = Definition::per_input(DRIVER_REQUIREMENT, about, |at| at.context.driver_requirements);
    table.mark(|row| Mark::new("variable", &row.variable));
    table.column("variable", "Such as `NVIDIA_REQUIRE_CUDA`", |row| row.variable.as_str());
    table.column("first", "Its first alternative, such as `cuda>=12.8`", |row| {
        row.text.split_whitespace().next()
    });
    table.column("driver", "The driver of `--cuda-driver`, in words", |row| {
        Some(row.at.expect.cuda_driver?.to_string())
    });
    table.column(
        "excludes",
        "No alternative holds for that driver and some GPU of `--cuda-arch`, whatever the brand",
        |row| {
            let expect = row.at.expect;
            expect.gpus().into_iter().map(Some).chain([None]).any(|gpu| row.excludes(expect.cuda_driver, gpu))
        },
    );
    table.done()
}
