//! Makes text from inside a sandbox safe and short enough to show, and compares words.

/// [`one_line`] reads only this many times its limit, so that a huge text costs little.
const READ_AHEAD_FACTOR: usize = 8;

/// The Jaro-Winkler similarity above which one word counts as a typo for another.
const TYPO_SIMILARITY: f64 = 0.8;

/// Replaces whatever could move the cursor, recolour or reorder a terminal line with a visible escape.
pub fn printable(text: &str) -> String {
    escape_except(text, &[])
}

/// Like [`printable`], but keeps line breaks and tabs.
pub fn printable_lines(text: &str) -> String {
    escape_except(text, &['\n', '\t'])
}

fn escape_except(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if (c.is_control() || changes_layout(c)) && !kept.contains(&c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// True for Unicode's controls of text direction, and for its line and paragraph separators.
fn changes_layout(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Cuts `text` to at most `limit` characters and marks the cut.
pub fn shorten(text: &str, limit: usize) -> String {
    let is_too_long = text.chars().nth(limit).is_some();
    if !is_too_long {
        return text.to_owned();
    }
    let mut shortened: String = text.chars().take(limit.saturating_sub(1)).collect();
    shortened.push('…');
    shortened
}

/// One printable line of at most `limit` characters, with each run of white space folded into one space.
pub fn one_line(text: &str, limit: usize) -> String {
    let head = shorten(text, limit.saturating_mul(READ_AHEAD_FACTOR));
    let words: Vec<&str> = head.split_whitespace().collect();
    let line = printable(&words.join(" "));
    shorten(&line, limit)
}

/// A host or URL with its login left out if that has a password, so that an error can repeat it.
pub(crate) fn without_password(text: &str) -> String {
    let Some((before_host, host)) = text.rsplit_once('@') else {
        return text.to_owned();
    };
    match before_host.split_once(':') {
        None => text.to_owned(),
        Some((scheme, rest)) if rest.starts_with("//") => {
            if rest.contains(':') {
                format!("{scheme}://…@{host}")
            } else {
                text.to_owned()
            }
        }
        Some(_user_and_password) => format!("…@{host}"),
    }
}

/// A number with its noun: "1 commit", "2 commits".
pub fn count(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Whether `text` fits `pattern`, in which `*` stands for any text.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, after_first_star)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = after_first_star.rsplit_once('*').unwrap_or(("", after_first_star));

    let Some(mut rest) = text.strip_prefix(prefix) else {
        return false;
    };
    // Taking the earliest match of each part leaves the most text for the parts after it.
    for part in middle.split('*') {
        let Some((_skipped, after_part)) = rest.split_once(part) else {
            return false;
        };
        rest = after_part;
    }
    rest.ends_with(suffix)
}

/// The candidate that `word` is most likely a typo for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let similarity = |candidate: &str| strsim::jaro_winkler(&word, &candidate.to_lowercase());

    let best = candidates
        .into_iter()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))?;
    (similarity(best) > TYPO_SIMILARITY).then_some(best)
}

#[cfg(test)]
mod tests;
