//! Something for which the loader would refuse a file, or crash.

#[derive(Clone)]
pub struct Defect {
    pub kind: DefectKind,
    pub detail: String,
    /// The library that is missing from DT_NEEDED, for a version need without one.
    pub library: Option<String>,
}

#[apply(choice)]
pub enum DefectKind {
    MisalignedSegment,
    TableOutsideSegments,
    MissingTable,
    BadStringOffset,
    VersionNeedWithoutLibrary,
    BadIdentification,
    BadType,
    BadSegment,
    BadEntrySize,
    BadRelocation,
    BadRelativeCount,
    BadVersion,
    BadHashTable,
    NoDlopen,
    PackedRelocations,
    UnmarkedRelr,
}

impl DefectKind {
    /// musl never reads the field.
    pub fn only_glibc_refuses(self) -> bool {
        matches!(
            self,
            Self::VersionNeedWithoutLibrary
                | Self::BadIdentification
                | Self::BadEntrySize
                | Self::BadRelativeCount
                | Self::BadVersion
                | Self::NoDlopen
                | Self::UnmarkedRelr
        )
    }

    pub fn with(self, detail: impl Into<String>) -> Defect {
        Defect { kind: self, detail: detail.into(), library: None }
    }
}

impl Defect {
    pub fn unmapped(table: &str) -> Self {
        DefectKind::TableOutsideSegments.with(format!("{table} lies outside every load segment"))
    }
}
