//! Configuration and host facts in, one [`Policy`] and its verdicts out.
//!
//! Everything here is pure: no files, sockets or processes.

pub mod address;
pub mod config;
pub mod environment;
pub mod finding;
pub mod host;
pub mod key;
pub mod machine;
pub mod mounts;
pub mod network;
pub mod paths;
pub mod places;
mod policy;
pub mod provider;
pub mod risk;
pub mod route;
pub mod target;
pub mod text;
pub mod units;

pub use host::{Endpoint, Host, HostPattern};
pub use key::TicketKey;
pub use machine::Machine;
pub use places::Places;
pub use policy::{Breaker, Filesystem, Kubernetes, Limits, Mission, Origin, Policy, Sourced};

/// Gives a type that has `FromStr` and `Display` the JSON form of a string, so that it is checked as it is read.
macro_rules! string_form {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }
            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    };
}
pub(crate) use string_form;

/// Defines an enum of plain words, with one spelling for JSON, flags and messages.
#[macro_export]
macro_rules! word_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant),+
        }
        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("use one of: {}", [$($word),+].join(", "))),
                }
            }
        }
    };
}
