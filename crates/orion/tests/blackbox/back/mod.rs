//! Bringing the work back: review, take, integrate, prune, report, git through the gateway, Jira and Slack.

mod forge;
mod integrate;
mod prune;
mod review;
mod team;

use orion_lab::Lab;

/// The user's working tree, index, config and every ref but Orion's branches.
fn their_things(lab: &Lab) -> String {
    let files = "find . -path ./.git/objects -prune -o -path '*/heads/orion' -prune -o -type f -print0 | sort -z | xargs -0 sha256sum";
    lab.sh(files).text()
}
