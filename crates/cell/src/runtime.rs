//! The asynchronous runtime of Orion's programs in a container.

use std::io;

use tokio::runtime::{Builder, Runtime};

/// Threads count towards a container's limit on processes.
const MAX_BLOCKING_THREADS: usize = 16;

pub fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .build()
}
