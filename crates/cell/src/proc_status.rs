//! Reads the text of `/proc/PID/status`.

/// The value on the line `NAME: VALUE`. It is empty if there is no such line.
pub fn field<'a>(status: &'a str, name: &str) -> &'a str {
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_by_its_whole_name() {
        let status = "Seccomp_filters:\t3\nSeccomp:\t2\n";

        assert_eq!(field(status, "Seccomp"), "2");
        assert_eq!(field(status, "Threads"), "");
    }
}
