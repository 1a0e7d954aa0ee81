//! A real terminal for the operator, with an interactive shell in it: a tmux server of the test's own.

use crate::{Operator, eventually};

pub struct Terminal<'a>(&'a Operator);

impl Operator {
    pub fn terminal(&self) -> Terminal<'_> {
        let terminal = Terminal(self);
        let shell = "env -u TMUX SHELL=/bin/bash TERM=xterm-256color PS1='host$ ' bash --norc --noprofile";
        terminal.tmux(&["-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "50", shell]);
        terminal.shows("host$");
        terminal
    }
}

impl Terminal<'_> {
    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.0.command("tmux");
        command
            .env("SHELL", "/bin/sh")
            .arg("-S")
            .arg(self.0.dir.join("tmux"))
            .args(arguments);
        crate::Ran::from(command.output().expect("tmux is missing; scripts/test installs it")).text()
    }

    /// Types a line.
    pub fn enter(&self, line: &str) -> &Self {
        self.tmux(&["send-keys", "-l", line]);
        self.press("Enter")
    }

    /// Types a line for a program that would take a fast Enter for part of a paste.
    pub fn enter_slowly(&self, line: &str) -> &Self {
        self.tmux(&["send-keys", "-l", line]);
        self.shows(line);
        // A program that is still starting may drop the first.
        for _ in 0..2 {
            std::thread::sleep(std::time::Duration::from_millis(1500));
            self.press("Enter");
        }
        self
    }

    /// Presses a key, by tmux's name for it.
    pub fn press(&self, key: &str) -> &Self {
        self.tmux(&["send-keys", key]);
        self
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    /// Waits until the screen has `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        let waited = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            eventually(text, || self.screen().contains(text))
        }));
        assert!(waited.is_ok(), "the screen never showed {text:?}:\n{}", self.screen());
        self
    }
}
