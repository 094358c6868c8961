//! The interactive shell.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use reqwest::Method;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, Completer, CompletionType, Config, Editor, Helper, Highlighter, Hinter};
use tokio::signal::unix::{SignalKind, signal};

use super::completion::{Completion, Table};
use super::splitter::{self, Statement};
use super::{Session, place};
use crate::cli::{client, output};
use crate::error::{Error, Result};

const PROMPT: &str = "smartviews> ";
const HISTORY_ENTRIES: usize = 2000;
/// The longest that the prompt waits for names to complete.
const NAMES_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default, Completer, Helper, Highlighter, Hinter)]
struct Assistant {
    #[rustyline(Completer)]
    completion: Completion,
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let is_complete = splitter::is_complete(context.input());
        Ok(if is_complete { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

struct Shell<'a> {
    session: &'a Session,
    editor: Editor<Assistant, FileHistory>,
    history: Option<PathBuf>,
}

pub async fn run(session: &Session) -> Result<()> {
    let mut shell = Shell::new(session).map_err(Error::internal)?;
    eprintln!("End statements with ; and type help for more.");
    if let Err(error) = shell.refresh_names().await {
        output::error(&error);
    }
    loop {
        let entry = match shell.editor.readline(PROMPT) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(Error::internal(error).within("the terminal")),
        };
        shell.remember(&entry);
        let mut interrupt = signal(SignalKind::interrupt())?;
        tokio::select! {
            biased;
            _ = interrupt.recv() => eprintln!("\ncancelled; a write that the server had begun may still land"),
            flow = shell.run_entry(&entry) => if flow.is_break() { return Ok(()) },
        }
    }
}

impl<'a> Shell<'a> {
    fn new(session: &'a Session) -> rustyline::Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .completion_type(CompletionType::List)
            // Keeps the prompt out of a redirected stdout.
            .behavior(Behavior::PreferTerm)
            .build();
        let mut editor = Editor::with_config(config)?;
        editor.set_helper(Some(Assistant::default()));
        let mut shell = Self { session, editor, history: history_path() };
        if let Some(path) = shell.history.as_ref().filter(|path| path.exists())
            && let Err(error) = shell.editor.load_history(path)
        {
            shell.give_up_history(&error);
        }
        Ok(shell)
    }

    /// Saves at once, so that nothing is lost with the terminal. The editor makes the file private.
    fn remember(&mut self, entry: &str) {
        let saved = self.editor.add_history_entry(entry).and_then(|_| {
            self.history.iter().try_for_each(|path| self.editor.append_history(path))
        });
        if let Err(error) = saved {
            self.give_up_history(&error);
        }
    }

    fn give_up_history(&mut self, error: &ReadlineError) {
        if let Some(path) = self.history.take() {
            eprintln!("history is not kept in {}: {error}", path.display());
        }
    }

    async fn run_entry(&mut self, entry: &str) -> ControlFlow<()> {
        let statements = splitter::split(entry);
        for statement in &statements {
            let started = Instant::now();
            let outcome = self.session.execute(statement).await;
            let elapsed = started.elapsed();
            if let Err(error) = &outcome {
                output::error(error);
            }
            if let Statement::Sql(text) | Statement::LoadData(text) = statement {
                if let Some(excerpt) =
                    outcome.as_ref().err().and_then(|error| place::excerpt(text, &error.message))
                {
                    eprintln!("{excerpt}");
                }
                eprintln!("Time: {:.1} ms", elapsed.as_secs_f64() * 1000.0);
            }
            outcome.unwrap_or(ControlFlow::Continue(()))?;
        }
        if !statements.is_empty() {
            // The old names will do, and the next statement reports a server that is down.
            _ = self.refresh_names().await;
        }
        ControlFlow::Continue(())
    }

    async fn refresh_names(&mut self) -> Result<()> {
        let request = self.session.client.request(Method::GET, &["tables"]).timeout(NAMES_TIMEOUT);
        let tables: Vec<Table> =
            serde_json::from_slice(&client::send(request).await?).map_err(client::not_json)?;
        self.editor.set_helper(Some(Assistant { completion: Completion { tables } }));
        Ok(())
    }
}

/// Saving changes the file's mode, which must not happen to a device such as `/dev/null`.
fn history_path() -> Option<PathBuf> {
    let path = match std::env::var_os("SMARTVIEWS_HISTORY") {
        Some(path) => PathBuf::from(path),
        None => std::env::home_dir()?.join(".smartviews_history"),
    };
    let is_usable = !path.as_os_str().is_empty() && (path.is_file() || !path.exists());
    is_usable.then_some(path)
}
