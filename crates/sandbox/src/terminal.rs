//! The operator's terminal while a command has a pty of its own.

use std::{io, os::fd::AsFd};

use rustix::{
    stdio::{stdin, stdout},
    termios::{self, OptionalActions, Termios},
};

use crate::TerminalSetup;

/// Keeps the operator's terminal in raw mode, and restores it when dropped.
pub struct Raw {
    original: Termios,
}

impl Raw {
    pub fn enter() -> io::Result<Self> {
        let raw = Self {
            original: termios::tcgetattr(stdin())?,
        };
        raw.resume()?;
        Ok(raw)
    }

    /// Like `suspend`, it does nothing in a background job, where the terminal is the shell's.
    pub fn resume(&self) -> io::Result<()> {
        let mut raw = self.original.clone();
        raw.make_raw();
        if in_foreground() {
            Ok(termios::tcsetattr(stdin(), OptionalActions::Drain, &raw)?)
        } else {
            Ok(())
        }
    }

    pub fn suspend(&self) {
        // It fails only when the terminal has hung up.
        let _ = in_foreground().then(|| termios::tcsetattr(stdin(), OptionalActions::Drain, &self.original));
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        self.suspend();
    }
}

/// False in a background job, which would be stopped if it read the terminal or changed its mode.
pub fn in_foreground() -> bool {
    termios::tcgetpgrp(stdin()).map_or(true, |group| group == rustix::process::getpgrp())
}

pub fn setup(interactive: bool) -> TerminalSetup {
    let (rows, columns) = termios::tcgetwinsize(stdout()).map_or((24, 80), |size| (size.ws_row, size.ws_col));
    TerminalSetup {
        rows,
        columns,
        interactive,
    }
}

/// Gives the pty the terminal's size. The kernel then tells the command.
pub fn copy_size(master: impl AsFd) {
    let _ = termios::tcgetwinsize(stdout()).and_then(|size| termios::tcsetwinsize(master, size));
}
