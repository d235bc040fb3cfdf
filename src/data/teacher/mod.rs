//! A UCI engine in a child process, which labels positions.

mod options;
mod responses;

use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use options::{check_option_value, find_declaration};
use responses::{InfoLine, MAX_CENTIPAWNS, Response, forward_responses};
use shakmaty::fen::Fen;
use shakmaty::{CastlingMode, Chess, EnPassantMode, Move};

use crate::game::{Game, Position};
use crate::network::manifest::Checksum;

const MAX_RESPONSES: usize = 4096;
const DEFAULT_OPTIONS: [(&str, &str); 2] = [("Threads", "1"), ("Hash", "2")];

/// Returns whether `position` passes strict validation. Others crash some engines.
pub fn is_safe_for_teacher(position: &Position) -> bool {
    position.to_setup().position::<Chess>(CastlingMode::Chess960).is_ok()
}

pub struct UciTeacher {
    program_path: PathBuf,
    process: Child,
    input: ChildStdin,
    responses: Receiver<Response>,
    name: String,
    options: BTreeMap<String, String>,
    limit: String,
    timeout: Duration,
    /// Whether it has been told that the game is Chess960.
    chess960: bool,
}

impl UciTeacher {
    /// Starts `program` with `NAME=VALUE` options. Each search will be `go` with `limit`.
    pub fn spawn_process(
        program: &Path,
        options: &[String],
        limit: String,
        timeout: Duration,
    ) -> Result<Self> {
        // Debian installs engines in a directory that is not on every user's PATH.
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(env::split_paths(&path).chain(["/usr/games".into()]))?;
        let name = program.display().to_string();
        // Like the operating system, this searches PATH only for a bare name.
        let is_bare_name = program.components().count() == 1;
        let program_path = env::split_paths(&path)
            .map(|directory| directory.join(program))
            .find(|path| is_bare_name && path.is_file())
            .unwrap_or(program.into());
        let spawned = Command::new(program)
            .env("PATH", path)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut process = spawned.with_context(|| {
            format!("cannot start the teacher `{name}`; install it, or give its path")
        })?;
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).context("the teacher has no pipes")?;
        let (sender, responses) = crossbeam_channel::bounded(16);
        std::thread::spawn(move || forward_responses(output, &sender));
        let mut teacher = Self {
            program_path,
            process,
            input,
            responses,
            name,
            options: BTreeMap::new(),
            limit,
            timeout,
            chess960: false,
        };
        teacher.configure_options(options)?;
        Ok(teacher)
    }

    fn configure_options(&mut self, user_options: &[String]) -> Result<()> {
        let uci_response = self.send_commands("uci", "uciok")?;
        let after =
            |prefix| uci_response.iter().filter_map(move |(line, _)| line.strip_prefix(prefix));
        let declarations: Vec<_> =
            after("option name ").filter_map(|rest| rest.split_once(" type ")).collect();
        self.name = after("id name ").next().unwrap_or(&self.name).to_owned();
        self.options = DEFAULT_OPTIONS
            .into_iter()
            .filter_map(|(name, value)| {
                Some((find_declaration(&declarations, name)?.0.into(), value.into()))
            })
            .collect();
        for option in user_options {
            ensure!(!option.contains(['\n', '\r']), "an --option cannot hold a line break");
            let (name, value) = option
                .split_once('=')
                .with_context(|| format!("--option `{option}` is not NAME=VALUE"))?;
            let declaration = find_declaration(&declarations, name)
                .with_context(|| format!("the teacher {} has no option `{name}`", self.name))?;
            check_option_value(declaration, value)?;
            self.options.insert(declaration.0.into(), value.into());
        }
        let commands: String = self
            .options
            .iter()
            .map(|(name, value)| format!("setoption name {name} value {value}\n"))
            .collect();
        self.send_commands(&format!("{commands}isready"), "readyok").map(drop)
    }

    /// The name and version that the engine gives.
    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// Returns the SHA-256 of the program, and of each file that an option names, such as its
    /// weights.
    pub fn compute_checksums(&self) -> BTreeMap<&str, String> {
        let paths = self.options.iter().map(|(name, value)| (name.as_str(), Path::new(value)));
        let compute_checksum = |(name, path): (_, &Path)| {
            let checksum = match path.is_dir() {
                true => crate::network::Model::compute_weights_checksum(path),
                false => Checksum::from_reader(std::io::BufReader::new(
                    crate::platform::files::open_regular_file(path).ok()?.0,
                )),
            };
            Some((name, checksum.ok()?.sha256?))
        };
        paths
            .filter(|(name, _)| !name.contains("Log"))
            .chain([("program", &*self.program_path)])
            .filter_map(compute_checksum)
            .collect()
    }

    pub fn get_options(&self) -> &BTreeMap<String, String> {
        &self.options
    }

    pub fn start_new_game(&mut self) -> Result<()> {
        self.send_commands("ucinewgame\nisready", "readyok").map(drop)
    }

    /// The best move, and the side to move's centipawns. A mate is ±(32000 - plies).
    pub fn label_position(&mut self, game: &Game) -> Result<(Move, Option<i16>)> {
        let position = game.get_position();
        let (response, variations) = self.run_search(game)?;
        let best =
            self.read_move(position, response.split_whitespace().nth(1).unwrap_or_default())?;
        let score = variations.get(&1).and_then(|line| line.score);
        // Lc0 plays a forced move without a search.
        ensure!(
            score.is_some() || position.list_legal_moves().len() == 1,
            "the teacher {} gave no score for {}",
            self.name,
            position.to_fen()
        );
        Ok((best, score))
    }

    /// Returns the last position of each PV with the PV's score. Terminal positions and mate scores
    /// are omitted, because they do not come from the teacher's evaluation.
    pub fn label_leaves(&mut self, game: &Game) -> Result<Vec<(Position, i16)>> {
        let (mut leaves, lines) = (Vec::new(), self.run_search(game)?.1);
        // A policy network lists single moves, all with the root's score, which is no leaf's label.
        if lines.values().all(|line| {
            !line.moves.contains(' ') && Some(line.score) == lines.get(&1).map(|best| best.score)
        }) {
            return Ok(leaves);
        }
        for InfoLine { score, is_exact, moves } in lines.into_values() {
            let Some(mut score) = score.filter(|_| !moves.is_empty()) else { continue };
            let mut position = game.get_position().clone();
            for word in moves.split_ascii_whitespace() {
                (position, score) = (position.with_move(self.read_move(&position, word)?), -score);
            }
            let is_open =
                !position.is_drawn_without_history() && !position.list_legal_moves().is_empty();
            if is_exact && is_open && i32::from(score).abs() < MAX_CENTIPAWNS {
                leaves.push((position, score));
            }
        }
        Ok(leaves)
    }

    fn read_move(&self, position: &Position, word: &str) -> Result<Move> {
        position
            .parse_uci_move(word)
            .with_context(|| format!("the teacher {} gave a bad move", self.name))
    }

    fn run_search(&mut self, game: &Game) -> Result<Response> {
        let chess960 = game.is_chess960();
        if std::mem::replace(&mut self.chess960, chess960) != chess960 {
            self.send_commands(
                &format!("setoption name UCI_Chess960 value {chess960}\nisready"),
                "readyok",
            )?;
        }
        let mut responses = self.send_commands(
            &format!("{}\ngo {}", format_position_command(game), self.limit),
            "bestmove",
        )?;
        Ok(responses.swap_remove(responses.len() - 1))
    }

    /// Sends `commands`, and collects the responses up to the one that starts with `expected`.
    fn send_commands(&mut self, commands: &str, expected: &str) -> Result<Vec<Response>> {
        let (start_time, mut responses) = (Instant::now(), Vec::new());
        let create_exit_error =
            || anyhow!("teacher process {} closed its pipe before sending `{expected}`", self.name);
        self.input
            .write_all(format!("{commands}\n").as_bytes())
            .map_err(|_| create_exit_error())?;
        while !responses.last().is_some_and(|(line, _): &Response| line.starts_with(expected)) {
            match self.responses.recv_deadline(start_time + self.timeout) {
                Err(RecvTimeoutError::Disconnected) => return Err(create_exit_error()),
                Ok(_) if responses.len() == MAX_RESPONSES => bail!(
                    "teacher process {} sent over {MAX_RESPONSES} lines before `{expected}`",
                    self.name
                ),
                Ok(response) if start_time.elapsed() < self.timeout => responses.push(response),
                _ => bail!(
                    "teacher process {} timed out: no `{expected}` within {} s (see --timeout)",
                    self.name,
                    self.timeout.as_secs()
                ),
            }
        }
        Ok(responses)
    }
}

impl Drop for UciTeacher {
    fn drop(&mut self) {
        // The process may already have exited.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Returns the `position` command for `game`, from the position after its last zeroing move.
fn format_position_command(game: &Game) -> String {
    let first_ply = game.get_moves().len() - game.get_earlier_keys().len();
    let start =
        game.iter_plies().nth(first_ply).map_or_else(|| game.get_position().clone(), |ply| ply.0);
    let moves = &game.get_moves()[first_ply..];
    let mode = CastlingMode::from_chess960(game.is_chess960());
    let moves: String = moves.iter().flatten().map(|mv| format!(" {}", mv.to_uci(mode))).collect();
    let fen = Fen::from_position(start.as_chess(), EnPassantMode::Legal);
    format!("position fen {fen}{}{moves}", if moves.is_empty() { "" } else { " moves" })
}
