//! Enums whose variants are single words.

/// A word that names no variant of a [`word_enum!`](crate::word_enum!).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("use one of: {}", choices.join(", "))]
pub struct UnknownWord {
    pub choices: &'static [&'static str],
}

/// Defines an enum whose variants each have one spelling for JSON, flags and messages.
///
/// The enum gets `ALL`, `as_str`, `Display`, `FromStr` and serde's traits. Its order is the order of declaration.
#[macro_export]
macro_rules! word_enum {
    (
        $(#[$attribute:meta])*
        $name:ident {
            $($(#[$variant_attribute:meta])* $variant:ident = $word:literal),+ $(,)?
        }
    ) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub enum $name {
            $(
                $(#[$variant_attribute])*
                #[serde(rename = $word)]
                $variant,
            )+
        }

        impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::UnknownWord;

            fn from_str(text: &str) -> std::result::Result<Self, $crate::UnknownWord> {
                let found = Self::ALL.iter().copied().find(|variant| variant.as_str() == text);
                found.ok_or($crate::UnknownWord { choices: &[$($word),+] })
            }
        }
    };
}

#[cfg(test)]
mod tests {
    word_enum! {
        Shade { Light = "light", VeryDark = "very-dark" }
    }

    #[test]
    fn one_spelling_serves_json_flags_and_messages() {
        assert_eq!(serde_json::json!(Shade::VeryDark), "very-dark");
        assert_eq!("very-dark".parse(), Ok(Shade::VeryDark));
        assert_eq!(format!("{:10}|", Shade::VeryDark), "very-dark |");
    }

    #[test]
    fn all_lists_the_variants_in_order() {
        assert_eq!(Shade::ALL, [Shade::Light, Shade::VeryDark]);
    }

    #[test]
    fn an_unknown_word_is_answered_with_the_choices() {
        let error = "Light".parse::<Shade>().unwrap_err();

        assert_eq!(error.to_string(), "use one of: light, very-dark");
    }
}
