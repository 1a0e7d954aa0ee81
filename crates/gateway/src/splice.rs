//! A pool of pipes through which the kernel moves a tunnel's bytes without copying them.

use std::{
    io,
    os::fd::OwnedFd,
    sync::{Mutex, MutexGuard, PoisonError},
};

use rustix::pipe::{PipeFlags, SpliceFlags, splice};
use tokio::{io::Interest, net::TcpStream};

const PIPE_SIZE: usize = 256 << 10;
/// The kernel shrinks all of a user's new pipes once they hold 64 MiB together, so stay well below that.
const MAX_PIPES: usize = 16;

struct Pool {
    idle: Vec<(OwnedFd, OwnedFd)>,
    lent: usize,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool {
        idle: Vec::new(),
        lent: 0,
    });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Pipe {
    ends: Option<(OwnedFd, OwnedFd)>,
    /// Bytes read and not yet written. A pipe that holds any is never lent again.
    held: usize,
}

impl Pipe {
    pub fn borrow() -> Option<Self> {
        let mut pool = pool();
        let ends = match pool.idle.pop() {
            Some(ends) => ends,
            None if pool.lent >= MAX_PIPES => return None,
            None => {
                let ends = rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).ok()?;
                let _ = rustix::pipe::fcntl_setpipe_size(&ends.1, PIPE_SIZE);
                ends
            }
        };
        pool.lent += 1;
        Some(Self {
            ends: Some(ends),
            held: 0,
        })
    }

    pub async fn carry(mut self, from: &TcpStream, to: &TcpStream) -> io::Result<usize> {
        let Some((output, input)) = &self.ends else {
            return Ok(0);
        };
        let flags = SpliceFlags::NONBLOCK | SpliceFlags::MOVE;
        let length = from.try_io(Interest::READABLE, || {
            Ok(splice(from, None, input, None, PIPE_SIZE, flags)?)
        })?;
        self.held = length;
        while self.held > 0 {
            let held = self.held;
            self.held -= to
                .async_io(Interest::WRITABLE, || Ok(splice(output, None, to, None, held, flags)?))
                .await?;
        }
        Ok(length)
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        let mut pool = pool();
        pool.lent -= 1;
        pool.idle.extend(self.ends.take().filter(|_| self.held == 0));
    }
}
