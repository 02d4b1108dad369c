//! The table of what differs from an earlier release.

use super::define::{Defined, Definition};
use super::schema::Mark;

pub const NAME: &str = "change";

pub fn change<'a>() -> Defined<'a> {
    let about = "Under `elfcheck diff`, one way in which the input differs from its earlier release.";
    let mut table = Definition::per_input(NAME, about, |at| at.facts.differences.iter().collect());
    table.mark(|row| Mark { member: row.file.clone(), ..Mark::new("change", &row.subject) });
    table.column("topic", "What it is about", |row| row.topic);
    table.column(
        "subject",
        "The GPU's target, the library or the function; otherwise the topic in words",
        |row| row.subject.as_str(),
    );
    table.column("names", "For one of NVIDIA's GPUs, its products", |row| row.names);
    table.column(
        "before",
        "Absent for what was not there. For a GPU: `native`, `by PTX`, `partly` or `no`",
        |row| row.before.as_deref(),
    );
    table.column(
        "after",
        "The value in the new release. For a GPU, also `no` where one file has lost the GPU",
        |row| row.after.as_deref(),
    );
    table.column("worse", "The new release may fail for someone for whom the old release worked", |row| {
        row.worse
    });
    table.column("path", "A member that shows the change", |row| row.file.as_deref());
    table.done()
}
