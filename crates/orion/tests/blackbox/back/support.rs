//! What the tests of bringing work back share.

use indoc::indoc;
use orion_lab::Lab;

use crate::assertions::assert_contains;

/// Checksums of the operator's working tree, index, git config and every ref but Orion's branches.
pub fn snapshot_of_the_checkout(lab: &Lab) -> String {
    let script = indoc! {"
        set -o pipefail
        find . -path ./.git/objects -prune -o -path '*/heads/orion' -prune -o -type f -print0 |
            sort -z |
            xargs -0 sha256sum
    "};
    let checksums = lab.sh(script).text();
    assert_contains(&checksums, "./README.md");
    checksums
}

/// Writes an `orion.json` that names the command with which `orion integrate` verifies.
pub fn verify_with(lab: &Lab, command: &str) {
    lab.write("orion.json", serde_json::json!({"verify": command}).to_string());
}
