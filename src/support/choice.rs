//! Enums whose variants have names that users see, in tables and reports.

use strum::VariantNames;

pub trait Choice: Copy + Into<&'static str> + VariantNames {
    fn name(self) -> &'static str {
        self.into()
    }
}
