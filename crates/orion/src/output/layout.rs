//! Cards, tables and times, as text.

use std::{fmt::Display, sync::LazyLock};

use jiff::{Timestamp, tz::TimeZone};
use orion_policy::text::printable;

const LABEL_WIDTH: usize = 9;
const COLUMN_GAP: &str = "  ";

/// A heading with labelled lines below it.
pub struct Card {
    text: String,
}

impl Card {
    pub fn new(heading: impl Into<String>) -> Self {
        Self { text: heading.into() }
    }

    pub fn row(&mut self, label: &str, text: impl Display) {
        let text = printable(&text.to_string());
        self.text += &format!("\n  {label:<LABEL_WIDTH$} {text}");
    }

    /// The label stands on the first line only. Beyond `limit` lines, the rest is counted.
    pub fn rows(&mut self, label: &str, texts: impl ExactSizeIterator<Item = impl Display>, limit: usize) {
        let left_out = texts.len().saturating_sub(limit);
        for (index, text) in texts.take(limit).enumerate() {
            let label = if index == 0 { label } else { "" };
            self.row(label, text);
        }
        if left_out > 0 {
            self.row("", format!("and {left_out} more"));
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

/// One line for each row, with the columns aligned.
pub fn table(rows: &[Vec<String>], indent: &str) -> String {
    let widths = column_widths(rows);
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line += &format!("{:<width$}{COLUMN_GAP}", printable(cell));
        }
        text += &format!("{indent}{}\n", line.trim_end());
    }
    text
}

fn column_widths(rows: &[Vec<String>]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; columns];
    for row in rows {
        for (cell, width) in row.iter().zip(&mut widths) {
            *width = cell.chars().count().max(*width);
        }
    }
    widths
}

/// `format` is in the syntax of `strftime`.
pub fn local_time(at: Timestamp, format: &str) -> String {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    at.to_zoned_datetime(ZONE.clone()).strftime(format).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_counts_the_rows_beyond_its_limit() {
        let mut card = Card::new("T-1");

        card.rows("files", ["a", "b", "c"].iter(), 2);

        assert_eq!(card.text(), "T-1\n  files     a\n            b\n            and 1 more");
    }

    #[test]
    fn a_table_aligns_its_columns_and_pads_no_line_end() {
        let rows = [["a", "long"], ["wide", "b"]].map(|row| row.map(str::to_owned).to_vec());

        assert_eq!(table(&rows, " "), " a     long\n wide  b\n");
    }
}
