//! Pieces of shell script that tests in several modules share.

/// Prints [`IT_RAN`]. The script does not contain that text, so a message that quotes the script does not match it.
pub const PRINT_IT_RAN: &str = "echo it-$((1+1))-ran";
pub const IT_RAN: &str = "it-2-ran";

/// Prints `ready`, and then waits until the test makes the file `go` in the worktree.
pub const WAIT_FOR_GO: &str = "echo ready; until [ -e go ]; do sleep 0.05; done";

/// Commits a new file, whose content and commit subject are both its name.
pub fn commit_file(name: &str) -> String {
    format!("echo {name} >{name}; git add {name}; git commit -qm {name}")
}
