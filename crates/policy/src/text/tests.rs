use super::*;

#[test]
fn terminal_controls_become_visible() {
    assert_eq!(
        printable("a\x1b[2J\r\u{9b}\u{202e}é"),
        "a\\u{1b}[2J\\r\\u{9b}\\u{202e}é"
    );
    assert_eq!(printable("a\n\tb"), "a\\n\\tb");
}

#[test]
fn printable_lines_keeps_only_line_breaks_and_tabs() {
    assert_eq!(printable_lines("a\n\tb\x07"), "a\n\tb\\u{7}");
}

#[test]
fn controls_of_direction_become_visible_and_their_neighbours_stay() {
    let neighbours = "\u{61b}\u{61d}\u{200d}\u{2010}\u{2027}\u{202f}\u{2065}\u{206a}";

    for c in [
        '\u{61c}', '\u{200e}', '\u{200f}', '\u{2028}', '\u{202e}', '\u{2066}', '\u{2069}',
    ] {
        assert_eq!(printable(&c.to_string()), c.escape_unicode().to_string());
    }
    assert_eq!(printable(neighbours), neighbours);
}

#[test]
fn long_text_is_cut_on_a_character() {
    assert_eq!(shorten("ééééé", 3), "éé…");
    assert_eq!(shorten("éééé", 3), "éé…");
    assert_eq!(shorten("ééé", 3), "ééé");
}

#[test]
fn one_line_is_folded_and_escaped_before_it_is_cut() {
    assert_eq!(one_line("a\n  b\tc", 10), "a b c");
    assert_eq!(one_line("a          b", 3), "a b");
    assert_eq!(one_line("a\x07", 4), "a\\u…");
}

#[test]
fn only_one_is_singular() {
    assert_eq!(count(0, "commit"), "0 commits");
    assert_eq!(count(1, "commit"), "1 commit");
    assert_eq!(count(2, "commit"), "2 commits");
}

#[test]
fn a_star_stands_for_any_text() {
    for (pattern, text, expected) in [
        ("", "", true),
        ("main", "main", true),
        ("main", "mainline", false),
        ("*", "", true),
        ("release/*", "release/1/2", true),
        ("release/*", "a/release/1", false),
        ("*.mk", "a.mk", true),
        ("*.mk", "a.mkv", false),
        ("a*a", "a", false),
        ("a**a", "aa", true),
        ("a*b*c*d", "a-b-c-d", true),
        ("a*b*c*d", "a-c-b-d", false),
        ("*b*b", "b", false),
    ] {
        assert_eq!(matches_wildcard(pattern, text), expected, "{pattern} and {text}");
    }
}

#[test]
fn the_closest_word_is_suggested_only_if_it_is_close() {
    let candidates = ["max_wait", "max_tokens", "network"];

    assert_eq!(closest("NETWROK", candidates), Some("network"));
    assert_eq!(closest("max_token", candidates), Some("max_tokens"));
    assert_eq!(closest("colour", candidates), None);
}

#[test]
fn a_word_exactly_at_the_threshold_is_not_suggested() {
    let word = "ab";
    let candidate = "abcdefgh";
    assert_eq!(strsim::jaro_winkler(word, candidate), TYPO_SIMILARITY);

    assert_eq!(closest(word, [candidate]), None);
}
