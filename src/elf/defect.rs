//! Something for which the loader would refuse a file, or crash.

use strum::{IntoStaticStr, VariantNames};

use crate::support::choice::Choice;

pub struct Defect {
    pub kind: DefectKind,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum DefectKind {
    MisalignedSegment,
    TableOutsideSegments,
    MissingTable,
    BadStringOffset,
    VersionNeedWithoutLibrary,
}

impl Choice for DefectKind {}

impl DefectKind {
    pub fn with(self, detail: impl Into<String>) -> Defect {
        Defect { kind: self, detail: detail.into() }
    }
}

impl Defect {
    pub fn unmapped(table: &str) -> Self {
        DefectKind::TableOutsideSegments.with(format!("{table} lies outside every load segment"))
    }
}
