//! Which pushes may go to origin. The format is described in gitprotocol-pack(5).

use orion_policy::text::one_line;

/// A packet starts with its own length in four hexadecimal digits, which count towards the length.
const LENGTH_DIGITS: usize = 4;
const PACK_SIGNATURE: &[u8] = b"PACK";
const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;
const MAX_QUOTED_NAME: usize = 100;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PushRefusal {
    #[error("the push is larger than 64 MiB")]
    TooLarge,
    #[error("the push cannot be read")]
    Unreadable,
    /// Forges act on push options, for example by opening and merging a request on the pusher's behalf.
    #[error("the push has push options")]
    PushOptions,
    #[error("the push deletes {}", one_line(name, MAX_QUOTED_NAME))]
    Deletes { name: String },
    #[error("the push changes {}", one_line(name, MAX_QUOTED_NAME))]
    ChangesOtherRef { name: String },
}

enum Packet<'a> {
    Line(&'a str),
    /// Ends the list of commands.
    Flush,
}

/// Reads the ref updates at the start of a push, and accepts only a new value for the ref `branch`.
pub fn check_push(push: &[u8], branch: &str) -> Result<(), PushRefusal> {
    let mut unread = push;
    while let Packet::Line(line) = take_packet(&mut unread).ok_or(PushRefusal::Unreadable)? {
        check_command(line, branch)?;
    }
    if unread.is_empty() || unread.starts_with(PACK_SIGNATURE) {
        Ok(())
    } else {
        Err(PushRefusal::Unreadable)
    }
}

/// Takes one packet off the front of `unread`. Returns `None` if it is malformed or incomplete.
fn take_packet<'a>(unread: &mut &'a [u8]) -> Option<Packet<'a>> {
    let (digits, after_digits) = unread.split_at_checked(LENGTH_DIGITS)?;
    let digits = str::from_utf8(digits).ok()?;
    // `from_str_radix` alone would also accept a plus sign.
    if !is_hexadecimal(digits) {
        return None;
    }
    let length = usize::from_str_radix(digits, 16).ok()?;
    if length == 0 {
        *unread = after_digits;
        return Some(Packet::Flush);
    }

    let (packet, after_packet) = unread.split_at_checked(length)?;
    let line = str::from_utf8(packet.get(LENGTH_DIGITS..)?).ok()?;
    *unread = after_packet;
    Some(Packet::Line(line))
}

fn check_command(line: &str, branch: &str) -> Result<(), PushRefusal> {
    let command = match line.split_once('\0') {
        Some((_, capabilities)) if capabilities.contains("push-options") => return Err(PushRefusal::PushOptions),
        Some((command, _)) => command,
        None => line.strip_suffix('\n').unwrap_or(line),
    };
    let words: Vec<&str> = command.split(' ').collect();
    match words[..] {
        ["shallow", commit] if is_object_id(commit) => Ok(()),
        [old, new, name] if is_object_id(old) && is_object_id(new) => check_update(name, new, branch),
        _ => Err(PushRefusal::Unreadable),
    }
}

fn check_update(name: &str, new_id: &str, branch: &str) -> Result<(), PushRefusal> {
    let is_deletion = new_id.bytes().all(|digit| digit == b'0');
    if is_deletion {
        return Err(PushRefusal::Deletes { name: name.to_owned() });
    }
    if name != branch {
        return Err(PushRefusal::ChangesOtherRef { name: name.to_owned() });
    }
    Ok(())
}

fn is_object_id(text: &str) -> bool {
    matches!(text.len(), SHA1_DIGITS | SHA256_DIGITS) && is_hexadecimal(text)
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRANCH: &str = "refs/heads/orion/T";
    const ZERO: &str = "0000000000000000000000000000000000000000";
    const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
    const FLUSH_AND_PACK: &str = "0000PACK";

    /// Checks a push made of one packet for each line, followed by `tail` as it is.
    fn check(lines: &[&str], tail: &str) -> Result<(), PushRefusal> {
        let mut push = String::new();
        for line in lines {
            push += &format!("{:04x}{line}", line.len() + 4);
        }
        push += tail;
        check_push(push.as_bytes(), BRANCH)
    }

    fn own_update() -> String {
        format!("{ZERO} {COMMIT} {BRANCH}\0 report-status")
    }

    #[test]
    fn a_push_without_commands_passes() {
        assert_eq!(check(&[], "0000"), Ok(()));
    }

    #[test]
    fn an_update_of_the_tickets_branch_passes() {
        let sha256 = "1".repeat(64);
        let updates = [
            own_update(),
            format!("{COMMIT} {COMMIT} {BRANCH}"),
            format!("{COMMIT} {COMMIT} {BRANCH}\n"),
            format!("{sha256} {sha256} {BRANCH}"),
        ];

        for update in updates {
            assert_eq!(check(&[&update], FLUSH_AND_PACK), Ok(()), "{update:?}");
        }
    }

    #[test]
    fn a_push_from_a_shallow_clone_passes() {
        let shallow = format!("shallow {COMMIT}\n");

        assert_eq!(check(&[&shallow, &own_update()], FLUSH_AND_PACK), Ok(()));
    }

    #[test]
    fn an_update_of_another_ref_is_refused_even_after_an_allowed_one() {
        let names = [
            "refs/heads/main",
            "refs/tags/orion/T",
            "refs/heads/orion/T2",
            "refs/heads/orion/T\nx",
        ];

        for name in names {
            let verdict = check(&[&own_update(), &format!("{ZERO} {COMMIT} {name}")], FLUSH_AND_PACK);

            assert_eq!(verdict, Err(PushRefusal::ChangesOtherRef { name: name.to_owned() }));
        }
    }

    #[test]
    fn deleting_the_tickets_branch_is_refused() {
        let name = BRANCH.to_owned();

        let verdict = check(&[&format!("{COMMIT} {ZERO} {name}")], FLUSH_AND_PACK);

        assert_eq!(verdict, Err(PushRefusal::Deletes { name }));
    }

    #[test]
    fn push_options_are_refused() {
        let update = format!("{} push-options", own_update());

        assert_eq!(check(&[&update], FLUSH_AND_PACK), Err(PushRefusal::PushOptions));
    }

    #[test]
    fn a_command_that_is_not_understood_is_refused() {
        let mut commands = vec![
            String::new(),
            "push-cert\0".to_owned(),
            format!("{ZERO} {COMMIT} {BRANCH} x"),
            format!("deepen {COMMIT}"),
        ];
        for bad_id in [
            "1".repeat(39),
            "1".repeat(41),
            "1".repeat(63),
            "1".repeat(65),
            "g".repeat(40),
        ] {
            commands.push(format!("shallow {bad_id}"));
            commands.push(format!("{bad_id} {COMMIT} {BRANCH}"));
            commands.push(format!("{COMMIT} {bad_id} {BRANCH}"));
        }

        for command in commands {
            let alone = check(&[&command], FLUSH_AND_PACK);
            let after_an_allowed_one = check(&[&own_update(), &command], FLUSH_AND_PACK);

            assert_eq!(alone, Err(PushRefusal::Unreadable), "{command:?}");
            assert_eq!(after_an_allowed_one, Err(PushRefusal::Unreadable), "{command:?}");
        }
    }

    #[test]
    fn only_a_flush_and_then_a_pack_may_follow_the_commands() {
        for tail in [
            "",
            "000",
            "0001",
            "0003",
            "+000",
            "+004",
            "ffff",
            "00000030x",
            "0000PAC",
        ] {
            assert_eq!(check(&[&own_update()], tail), Err(PushRefusal::Unreadable), "{tail:?}");
        }
    }
}
