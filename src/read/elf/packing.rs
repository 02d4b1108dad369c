//! Packed relocations, which not every loader applies.

use object::elf::{self, DynamicTag};

use super::defect::{Defect, DefectKind};
use super::dynamic::Dynamic;
use super::versions::VersionNeed;

/// The version need that keeps a glibc without DT_RELR from loading a file that has it.
pub const RELR_VERSION: &str = "GLIBC_ABI_DT_RELR";

pub fn has_unmarked_relr(dynamic: &Dynamic, version_needs: &[VersionNeed]) -> bool {
    dynamic.get(elf::DT_RELR).is_some() && version_needs.iter().all(|need| need.version != RELR_VERSION)
}

/// A format of packed relocations that the loader will not apply.
pub fn defect(dynamic: &Dynamic, needed: &[String], version_needs: &[VersionNeed]) -> Option<Defect> {
    // DT_ANDROID_REL, DT_ANDROID_RELA and DT_ANDROID_RELR.
    const ANDROID: [DynamicTag; 3] =
        [DynamicTag(0x6000_000f), DynamicTag(0x6000_0011), DynamicTag(0x6fff_e000)];
    // A wheel may carry a file for Android as data.
    let may_be_for_android = needed.iter().any(|name| name == "libc.so");
    if ANDROID.into_iter().any(|tag| dynamic.get(tag).is_some()) && !may_be_for_android {
        return Some(
            DefectKind::PackedRelocations
                .with("its relocations are packed in Android's format, which the loader ignores"),
        );
    }
    // glibc makes this check only for a file that needs it and has version needs.
    let is_checked = !version_needs.is_empty() && needed.iter().any(|name| name.starts_with("libc.so."));
    (is_checked && has_unmarked_relr(dynamic, version_needs)).then(|| {
        DefectKind::UnmarkedRelr.with(format!("it has DT_RELR without the version need {RELR_VERSION}"))
    })
}
