//! The shell on a pseudo-terminal, which util-linux's `script` provides.

use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

/// The editor turns on bracketed paste as it starts to read, and not when it redraws a line.
pub const PROMPT: &str = "\x1b[?2004h";

pub struct Terminal {
    process: Child,
    screen: Receiver<u8>,
}

impl Terminal {
    /// Returns at the first prompt. `home` is also the working directory.
    pub fn open(url: &str, home: &Path) -> Self {
        let shell = format!("exec '{}' sql --url {url}", env!("CARGO_BIN_EXE_smartviews"));
        let mut command = Command::new("script");
        command.args(["--quiet", "--return", "--command", &shell, "/dev/null"]);
        command.env_clear().env("TERM", "xterm").env("HOME", home).current_dir(home);
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("`script` is installed");
        let (sender, screen) = channel();
        let output = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || {
            output.bytes().map_while(Result::ok).try_for_each(|byte| sender.send(byte))
        });
        let mut terminal = Self { process, screen };
        terminal.read_past(PROMPT);
        terminal
    }

    pub fn press(&mut self, keys: &str) {
        self.process.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// What is shown from now until `text` has been.
    pub fn read_past(&mut self, text: &str) -> String {
        let mut shown = Vec::new();
        while !shown.ends_with(text.as_bytes()) {
            let byte = self.screen.recv_timeout(Duration::from_secs(60));
            shown.push(byte.unwrap_or_else(|_| {
                panic!("no {text:?} in {:?}", String::from_utf8_lossy(&shown))
            }));
        }
        String::from_utf8(shown).unwrap()
    }

    /// What the keys show, up to the next prompt.
    pub fn enter(&mut self, keys: &str) -> String {
        self.press(keys);
        self.read_past(PROMPT)
    }

    pub fn leave(mut self, keys: &str) -> ExitStatus {
        self.press(keys);
        self.process.wait().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
