//! The name of a project's directory: a slug for people, and an id that tells projects apart.

use sha2::{Digest, Sha256};

const MAX_SLUG: usize = 32;
const ID_BYTES: usize = 4;

pub fn project_name(title: &str, identity: &[u8]) -> String {
    let id = hex::encode(&Sha256::digest(identity)[..ID_BYTES]);
    format!("{}-{id}", slug(title))
}

fn slug(title: &str) -> String {
    let title = title.to_lowercase();
    let words: Vec<&str> = title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return "project".to_owned();
    }
    let mut slug = words.join("-");
    slug.truncate(MAX_SLUG);
    slug.trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_slug_and_an_id() {
        assert_eq!(project_name("My App (v2)", b"a"), "my-app-v2-ca978112");
    }

    #[test]
    fn a_title_without_ascii_words_gets_a_general_slug() {
        assert_eq!(project_name("日本語", b"a"), "project-ca978112");
    }

    #[test]
    fn a_long_title_is_cut_short() {
        assert_eq!(project_name(&"word ".repeat(50), b"a").len(), 32 + 9);
    }
}
