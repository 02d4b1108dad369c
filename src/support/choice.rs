//! Enums whose variants have names that users see, in tables and reports.

use strum::VariantNames;

pub trait Choice: Copy + Into<&'static str> + VariantNames {
    fn name(self) -> &'static str {
        self.into()
    }
}

/// `#[apply(choice)]` names an enum's variants in kebab case, the same in tables and in JSON.
macro_rules! choice {
    ($(#[$attribute:meta])* $visibility:vis enum $name:ident $variants:tt) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(strum::IntoStaticStr, strum::VariantNames)]
        #[strum(serialize_all = "kebab-case")]
        $(#[$attribute])*
        $visibility enum $name $variants

        impl $crate::support::choice::Choice for $name {}

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.into())
            }
        }
    };
}
