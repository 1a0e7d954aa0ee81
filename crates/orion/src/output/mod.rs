//! How Orion prints. Its own messages go to stderr, and stdout has the answer, or a run's output.

mod layout;
mod stderr;
mod stdout;

pub use layout::{Card, local_time, table};
pub use stderr::{clear_footer, say, say_without_prefix, shared_say, show_footer, warn};
pub use stdout::{Stdout, print, print_bytes, print_json, terminal_safe_json};
