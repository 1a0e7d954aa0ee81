use super::*;

#[test]
fn a_size_is_shown_in_its_largest_whole_unit() {
    for (text, bytes, shown) in [
        ("1B", 1, "1B"),
        ("2kb", 2_000, "2kB"),
        ("2KiB", 2_048, "2KiB"),
        ("500MB", 500_000_000, "500MB"),
        ("1.5 gib", 3 << 29, "1536MiB"),
        ("3GB", 3_000_000_000, "3GB"),
        ("8GiB", 8 << 30, "8GiB"),
        ("2TB", 2_000_000_000_000, "2TB"),
        ("1048576TiB", 1 << 60, "1048576TiB"),
    ] {
        let size: Size = text.parse().unwrap();

        assert_eq!(size, Size(bytes), "{text}");
        assert_eq!(size.to_string(), shown);
    }
}

#[test]
fn a_size_needs_an_unambiguous_unit_and_a_number_in_range() {
    let advice = "Write a number and a unit, such as \"8GiB\" or \"500MB\"";

    for text in [
        "8",
        "8G",
        "1,5GiB",
        "-1GiB",
        "0MB",
        "0.9B",
        "GiB",
        "1e9GB",
        "1048577TiB",
        "99999999999TiB",
    ] {
        let error = text.parse::<Size>().unwrap_err();
        assert_eq!(error.to_string(), format!("`{text}` is not a size. {advice}"));
    }
}

#[test]
fn a_span_reads_back_from_how_it_is_shown() {
    for (text, milliseconds, shown) in [
        ("1ms", 1, "1ms"),
        ("1.5s", 1_500, "1s500ms"),
        ("90m", 5_400_000, "1h30m"),
        ("1h 30m", 5_400_000, "1h30m"),
        ("2d", 172_800_000, "2d"),
        ("183845s", 183_845_000, "2d3h4m5s"),
        ("3650d", 315_360_000_000, "3650d"),
    ] {
        let span: Span = text.parse().unwrap();

        assert_eq!(span.0.as_millis(), milliseconds, "{text}");
        assert_eq!(span.to_string(), shown);
        assert_eq!(shown.parse(), Ok(span));
    }
}

#[test]
fn a_span_needs_a_unit_and_a_number_in_range() {
    let advice = "Write a number and a unit, such as \"90s\", \"30m\" or \"2h\"";

    for text in ["90", "0s", "999us", "-5m", "3650d1s", "soon", "1 month", ""] {
        let error = text.parse::<Span>().unwrap_err();
        assert_eq!(error.to_string(), format!("`{text}` is not a length of time. {advice}"));
    }
}

#[test]
fn elapsed_time_is_rounded_for_reading() {
    for (milliseconds, shown) in [
        (999, "999ms"),
        (1_000, "1.0s"),
        (59_900, "59.9s"),
        (60_000, "1m 0s"),
        (3_599_000, "59m 59s"),
        (3_600_000, "1h 0m"),
        (7_530_000, "2h 5m"),
    ] {
        assert_eq!(elapsed(Duration::from_millis(milliseconds)), shown);
    }
}
