//! Sizes and lengths of time, as people write them.

use std::{fmt, str::FromStr, time::Duration};

/// A number of bytes, written `8GiB` or `500MB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

const SIZE_UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("kB", 1_000),
    ("B", 1),
];

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || format!("`{text}` is not a size. Write a number and a unit, such as \"8GiB\" or \"500MB\"");
        let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).ok_or_else(bad)?);
        let (_, scale) = SIZE_UNITS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))
            .ok_or_else(bad)?;
        let bytes = number.trim().parse::<f64>().map_err(|_| bad())? * *scale as f64;
        if (1.0..=(1u64 << 60) as f64).contains(&bytes) {
            Ok(Self(bytes as u64))
        } else {
            Err(bad())
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, scale) = SIZE_UNITS
            .into_iter()
            .find(|(_, scale)| self.0.is_multiple_of(*scale))
            .unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

/// A positive length of time, written `30m` or `1h30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

const DAY: u64 = 24 * 60 * 60;

impl Span {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_secs(minutes * 60))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || {
            format!("`{text}` is not a length of time. Write a number and a unit, such as \"90s\", \"30m\" or \"2h\"")
        };
        let span: jiff::Span = text.trim().parse().map_err(|_| bad())?;
        let signed = span
            .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .map_err(|_| bad())?;
        let duration = Duration::try_from(signed).map_err(|_| bad())?;
        if duration.as_millis() == 0 || duration.as_secs() > 3650 * DAY {
            Err(bad())
        } else {
            Ok(Self(duration))
        }
    }
}

/// Exact to the millisecond, so that it reads back as the same value.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let parts = [
            (seconds / DAY, "d"),
            (seconds % DAY / 3600, "h"),
            (seconds % 3600 / 60, "m"),
            (seconds % 60, "s"),
            (u64::from(self.0.subsec_millis()), "ms"),
        ];
        parts
            .iter()
            .filter(|(number, _)| *number > 0)
            .try_for_each(|(number, unit)| write!(f, "{number}{unit}"))
    }
}

/// How long something took, rounded for reading: `40ms`, `3.2s`, `4m 10s`, `2h 5m`.
pub fn elapsed(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
    }
}

crate::string_form!(Size);
crate::string_form!(Span);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_an_unambiguous_unit() {
        for (text, bytes, shown) in [
            ("8GiB", 8 << 30, "8GiB"),
            ("1.5 gib", 3 << 29, "1536MiB"),
            ("500MB", 500_000_000, "500MB"),
        ] {
            let size: Size = text.parse().unwrap();
            assert_eq!((size.0, size.to_string().as_str()), (bytes, shown));
        }
        for bad in ["8", "8G", "1,5GiB", "-1GiB", "0MB", "GiB", "1e9GB", "99999999999TiB"] {
            assert!(bad.parse::<Size>().is_err(), "{bad}");
        }
    }

    #[test]
    fn spans_need_a_unit_and_read_back() {
        for (text, millis) in [
            ("90m", 5_400_000),
            ("1h 30m", 5_400_000),
            ("2d", 172_800_000),
            ("1.5s", 1_500),
        ] {
            let span: Span = text.parse().unwrap();
            assert_eq!(span.0.as_millis(), millis);
            assert_eq!(span.to_string().parse(), Ok(span));
        }
        for bad in ["90", "0s", "-5m", "soon", "1 month", ""] {
            assert!(bad.parse::<Span>().is_err(), "{bad}");
        }
    }
}
