//! The state of a UCI session: the options and the current game.

use std::io::{BufReader, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::command::{self, Command};
use super::go::Go;
use super::options::{self, Effect};
use super::position::parse_position;
use super::{LogFile, output};
use crate::engine::{Engine, Event, Settings};
use crate::formats::{Castling, LineReader, MAX_LINE_BYTES, TextLine};
use crate::game::{Game, MAX_PERFT_DEPTH, Position};

/// A UCI session. [`run_protocol`](super::run_protocol) drives one from a pipe.
pub struct Session {
    engine: Engine,
    settings: Settings,
    /// The game, or the error of the last `position` command. A failed command never leaves the
    /// previous game.
    game: Result<Game, String>,
    log: LogFile,
}

impl Session {
    /// Creates a session that uses no thread, as on WebAssembly. It passes each output line to
    /// `write_line`. Nothing can interrupt its searches, so `go` must have a limit.
    pub fn create_inline(write_line: impl Fn(&str) + Send + Sync + 'static) -> Result<Self> {
        let write_event =
            move |event| output::format_event(&event).iter().for_each(|line| write_line(line));
        Ok(Self::new(Engine::create_inline(Arc::new(write_event))?, LogFile::default()))
    }

    /// Executes one input line. It returns `Break` after `quit`.
    pub fn execute_line(&mut self, text: &str) -> ControlFlow<()> {
        self.execute_or_report(&TextLine::new(text.as_bytes()))
    }

    fn execute_or_report(&mut self, line: &TextLine) -> ControlFlow<()> {
        self.execute_command(line).unwrap_or_else(|error| {
            self.send_notice(format!("{error:#}"));
            ControlFlow::Continue(())
        })
    }

    pub(super) fn new(engine: Engine, log: LogFile) -> Self {
        Self { engine, settings: Settings::default(), game: Ok(Game::default()), log }
    }

    pub(super) fn read_commands(mut self, input: impl Read) -> Result<()> {
        let mut lines = LineReader::new(BufReader::new(input));
        let ended = loop {
            match lines.next() {
                Some(Ok(line)) if self.execute_or_report(&line).is_continue() => {}
                Some(Err(error)) => break Err(error),
                _ => break Ok(()),
            }
        };
        self.engine.shut_down();
        ended.context("cannot read standard input")
    }

    fn send_notice(&mut self, text: String) {
        self.engine.emit_event(Event::Notice(text));
    }

    fn execute_command(&mut self, line: &TextLine) -> Result<ControlFlow<()>> {
        let command = command::parse_command(&line.text);
        if line.is_too_long {
            self.reject_overlong_line(command.ok());
            return Ok(ControlFlow::Continue(()));
        }
        tracing::debug!("> {}", line.text);
        match command? {
            Command::Uci => self.engine.emit_event(Event::Identification),
            Command::IsReady => self.engine.confirm_ready(),
            Command::NewGame => self.engine.clear_search_state(),
            Command::SetOption { name, value } => self.set_option(&name, &value)?,
            Command::Position(text) => {
                let castling =
                    if self.settings.chess960 { Castling::Chess960 } else { Castling::Standard };
                self.game = parse_position(text, castling).map_err(|error| format!("{error:#}"));
                self.get_game()?;
            }
            Command::Go(go) => self.execute_go(go)?,
            Command::Stop => self.engine.stop_searches(),
            Command::PonderHit => self.engine.signal_ponder_hit(),
            Command::ShowBoard => self
                .engine
                .emit_event(Event::Board(Box::new(self.get_game()?.get_position().clone()))),
            Command::Evaluate => self.engine.predict_position(self.get_game()?.clone()),
            Command::Flip => {
                let position = self.get_game()?.get_position();
                let mirrored = Position::from_setup(
                    position.to_setup().into_mirrored(),
                    position.get_castling_mode(),
                )?;
                self.game = Ok(Game::new(mirrored));
            }
            Command::Help => self.engine.emit_event(Event::Help),
            Command::Ignored => {}
            Command::Quit => {
                self.engine.stop_searches();
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// An overlong `position` invalidates the game, and an overlong `go` still gets a `bestmove`.
    fn reject_overlong_line(&mut self, start: Option<Command>) {
        let cause = format!("a line is longer than the limit of {MAX_LINE_BYTES} bytes");
        self.send_notice(cause.clone());
        match start {
            Some(Command::Position(_)) => self.game = Err(cause),
            Some(Command::Go(_)) => self.engine.start_search(None, Default::default()),
            _ => {}
        }
    }

    fn get_game(&self) -> Result<&Game> {
        self.game.as_ref().map_err(|cause| anyhow::anyhow!("no position is set: {cause}"))
    }

    pub(super) fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        let mut settings = self.settings.clone();
        if options::set_option(&mut settings, name, value)? == Effect::ClearSearchState {
            self.engine.clear_search_state();
            return Ok(());
        }
        if settings.log_file != self.settings.log_file {
            self.log
                .redirect_to_path(settings.log_file.as_deref())
                .with_context(|| format!("cannot open the log file {value}"))?;
        }
        self.settings = settings.clone();
        self.engine.apply_settings(settings);
        Ok(())
    }

    fn execute_go(&mut self, Go { mut limits, search_moves, perft, errors }: Go) -> Result<()> {
        errors.into_iter().for_each(|error| self.send_notice(error));
        if let Some(depth) = perft {
            ensure!(
                (1..=MAX_PERFT_DEPTH.into()).contains(&depth),
                "perft takes a depth from 1 to {MAX_PERFT_DEPTH}"
            );
            self.engine.start_perft(self.get_game()?.clone(), depth as u8);
            return Ok(());
        }
        if !self.engine.is_interruptible()
            && (limits.infinite || limits.ponder || !limits.is_bounded())
        {
            self.send_notice("without threads, `go` needs a limit and cannot ponder".into());
            self.engine.start_search(None, Default::default());
            return Ok(());
        }
        let game =
            self.get_game().cloned().inspect_err(|error| self.send_notice(error.to_string())).ok();
        if let Some(game) = &game {
            // python-chess writes an empty list as the null move.
            let parsed = search_moves
                .into_iter()
                .filter(|&text| text != "0000")
                .map(|text| game.get_position().parse_uci_move(text));
            let mut invalid_move_error = None;
            limits.search_moves.extend(
                parsed.filter_map(|mv| mv.map_err(|error| invalid_move_error = Some(error)).ok()),
            );
            invalid_move_error
                .into_iter()
                .for_each(|error| self.send_notice(format!("left out of searchmoves: {error:#}")));
        }
        self.engine.start_search(game, limits);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_session_responds_before_each_call_returns() {
        let (sender, output) = crossbeam_channel::unbounded();
        let mut session =
            Session::create_inline(move |line| sender.send(line.to_owned()).unwrap()).unwrap();
        let mut get_last_line = |command| {
            assert!(session.execute_line(command).is_continue());
            output.try_iter().last().unwrap_or_default()
        };
        assert_eq!(get_last_line("isready"), "readyok");
        assert_eq!(get_last_line("position fen 6k1/5ppp/8/8/8/8/8/R3K3 w"), "");
        assert_eq!(get_last_line("go depth 3"), "bestmove a1a8");
        assert_eq!(get_last_line("go infinite"), "bestmove 0000");
        assert!(session.execute_line("quit").is_break());
    }
}
