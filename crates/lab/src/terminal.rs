//! A real terminal for the operator, with an interactive shell in it: a tmux server of the test's own.

use std::{thread, time::Duration};

use crate::{command::Ran, operator::Operator, wait::comes_true};

const SHELL: &str = "env -u TMUX SHELL=/bin/bash TERM=xterm-256color PS1='host$ ' bash --norc --noprofile";
const COLUMNS: &str = "120";
const ROWS: &str = "50";
/// Long enough for no program to take the next key for part of a paste.
const TYPING_PAUSE: Duration = Duration::from_millis(1500);

pub struct Terminal<'a> {
    operator: &'a Operator,
}

impl Operator {
    /// Opens a terminal in the checkout, and waits for the shell's prompt.
    pub fn terminal(&self) -> Terminal<'_> {
        let terminal = Terminal { operator: self };
        terminal.tmux(&["-f", "/dev/null", "new-session", "-d", "-x", COLUMNS, "-y", ROWS, SHELL]);
        terminal.shows("host$");
        terminal
    }
}

impl Terminal<'_> {
    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.operator.command("tmux");
        command.env("SHELL", "/bin/sh");
        command.arg("-S").arg(self.operator.dir.join("tmux"));
        Ran::of(command.args(arguments)).text()
    }

    /// Types a line.
    pub fn enter(&self, line: &str) -> &Self {
        self.type_text(line);
        self.press("Enter")
    }

    /// Types a line for a program that would take a fast Enter for part of a paste.
    pub fn enter_slowly(&self, line: &str) -> &Self {
        self.type_text(line);
        self.shows(line);
        // Enter is pressed twice, because a program that is still starting may drop the first.
        for _ in 0..2 {
            thread::sleep(TYPING_PAUSE);
            self.press("Enter");
        }
        self
    }

    /// Presses a key, by tmux's name for it.
    pub fn press(&self, key: &str) -> &Self {
        self.tmux(&["send-keys", key]);
        self
    }

    /// All that the terminal has shown, scrollback and typed lines included.
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    /// Waits until the screen has `text`. Typed lines are on the screen too, so pick a text that is in none of them.
    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        let is_shown = comes_true(|| self.screen().contains(text));
        assert!(is_shown, "the screen never showed {text:?}:\n{}", self.screen());
        self
    }

    fn type_text(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
    }
}
