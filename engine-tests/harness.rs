//! Running the binary, and finding test data.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use bearfly::data::{DataSource, Sample};
use bearfly::formats::{Castling, parse_fen};
use bearfly::game::Game;
use crossbeam_channel::{Receiver, RecvTimeoutError};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_bearfly");
pub const START: &str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";
pub const NETWORKS: [&str; 4] = ["stockbear", "flynet", "stockbear-planes", "nnue"];

/// The timeout that detects a hang. No test asserts on speed.
const TIMEOUT: Duration = Duration::from_secs(120);

pub fn get_repository_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn get_small_flynet_path() -> PathBuf {
    get_repository_path("engine-tests/fixtures/flynet-small")
}

pub fn get_shared_path(path: &str) -> PathBuf {
    env::var_os("BEARFLY_SHARED")
        .map_or_else(|| get_repository_path("../shared"), PathBuf::from)
        .join(path)
}

pub fn path_to_str(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// A writable copy of a model's directory.
pub fn copy_model(directory: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for part in ["", "results"] {
        fs::create_dir_all(copy.path().join(part)).unwrap();
        for entry in fs::read_dir(directory.join(part))
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_file())
        {
            fs::write(
                copy.path().join(part).join(entry.file_name()),
                fs::read(entry.path()).unwrap(),
            )
            .unwrap();
        }
    }
    copy
}

pub fn read_samples(data: &Path) -> Vec<Sample> {
    let mut samples = Vec::new();
    let keep = |sample| {
        samples.push(sample);
        Ok(())
    };
    DataSource::open_paths(&[data.into()], 1.0).unwrap().for_each_sample(keep).unwrap();
    samples
}

pub fn spawn_command(arguments: &[&str]) -> Child {
    Command::new(BINARY)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// The exit status and the output of a finished command.
pub struct CommandOutput {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

pub fn run_command(arguments: &[&str], input: &str) -> CommandOutput {
    let mut child = spawn_command(arguments);
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
    thread::spawn(move || stdin.write_all(input.as_bytes()));
    child.wait_with_output().unwrap().into()
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self { succeeded: output.status.success(), stdout, stderr }
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert!(self.succeeded, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_fails_with(self, words: &[&str]) -> Self {
        assert!(!self.succeeded, "no error about {words:?}");
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "{words:?} not in: {}",
            self.stderr
        );
        self
    }
}

/// Runs a shell `script`, in which `$BEARFLY` is the binary and `$REPOSITORY` the checkout, in
/// `directory`.
#[cfg(unix)]
pub fn run_shell(directory: &Path, script: &str) -> CommandOutput {
    let mut shell = Command::new("bash");
    shell
        .args(["-ec", script])
        .current_dir(directory)
        .env("BEARFLY", BINARY)
        .env("REPOSITORY", get_repository_path(""));
    shell.stdin(Stdio::null()).output().unwrap().into()
}

pub fn read_json(path: &Path) -> serde_json::Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// A UCI engine process.
pub struct Engine {
    child: Child,
    input: Option<ChildStdin>,
    output: Receiver<String>,
}

impl Engine {
    pub fn spawn_process() -> Self {
        let mut child = spawn_command(&[]);
        let (sender, output) = crossbeam_channel::unbounded();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            stdout.lines().map(Result::unwrap).try_for_each(|line| sender.send(line))
        });
        Self { input: child.stdin.take(), child, output }
    }

    /// A ready engine with a network and a mode.
    pub fn spawn_configured(network: &str, search: bool) -> Self {
        let mut engine = Self::spawn_process();
        engine.set_option("Network", network);
        engine.set_option("Search", &search.to_string());
        engine
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.input.as_mut().unwrap().write_all(&[bytes, b"\n"].concat()).unwrap();
    }

    pub fn send_line(&mut self, lines: &str) {
        self.send_bytes(lines.as_bytes());
    }

    /// The lines up to and including the first that starts with `prefix`.
    #[track_caller]
    pub fn read_until(&mut self, prefix: &str) -> Vec<String> {
        let mut lines = Vec::<String>::new();
        while !lines.last().is_some_and(|line| line.starts_with(prefix)) {
            lines.push(
                self.output
                    .recv_timeout(TIMEOUT)
                    .unwrap_or_else(|_| panic!("no `{prefix}` after {lines:#?}")),
            );
        }
        lines
    }

    /// Sends commands and `isready`, and returns all that comes before `readyok`.
    #[track_caller]
    pub fn send_and_sync(&mut self, commands: &str) -> String {
        self.send_line(&format!("{commands}\nisready"));
        let mut lines = self.read_until("readyok");
        lines.pop();
        lines.join("\n")
    }

    #[track_caller]
    pub fn set_option(&mut self, name: &str, value: &str) -> String {
        self.send_and_sync(&format!("setoption name {name} value {value}"))
    }

    /// Sets an option, and returns the messages that follow up to the end of a minimal search.
    #[track_caller]
    pub fn set_option_and_read_notices(&mut self, name: &str, value: &str) -> String {
        let output = self.run_search(&format!("setoption name {name} value {value}\ngo nodes 1"));
        let is_notice = |line: &&String| {
            line.starts_with("info string")
                && !line.starts_with("info string policy ")
                && !line.starts_with("info string move ")
        };
        Vec::from_iter(output.0.iter().filter(is_notice).cloned()).join("\n")
    }

    /// Sends commands, and reads up to the next `bestmove`.
    #[track_caller]
    pub fn run_search(&mut self, commands: &str) -> SearchOutput {
        self.send_line(commands);
        SearchOutput(self.read_until("bestmove"))
    }

    /// Asserts that `bestmove` is withheld, and that the engine still responds to `isready`.
    #[track_caller]
    pub fn assert_withholds_bestmove(&mut self) {
        thread::sleep(Duration::from_millis(100));
        let said = self.send_and_sync("");
        assert!(!said.contains("bestmove"), "{said}");
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Waits for an exit with status 0, and returns the lines not yet read.
    #[track_caller]
    pub fn wait_for_exit(mut self) -> SearchOutput {
        let mut lines = Vec::new();
        loop {
            match self.output.recv_timeout(TIMEOUT) {
                Ok(line) => lines.push(line),
                Err(error) => break assert_eq!(error, RecvTimeoutError::Disconnected),
            }
        }
        assert!(self.child.wait().unwrap().success());
        SearchOutput(lines)
    }

    /// Whether every thread is asleep, going by Linux's process table.
    #[cfg(target_os = "linux")]
    pub fn is_idle(&self) -> bool {
        let mut threads =
            fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        threads.all(|thread| {
            fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") S "))
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Runs `check` on every network, with `Search` off and on.
pub fn run_in_every_mode(check: impl Fn(Engine)) {
    for network in NETWORKS {
        for search in [false, true] {
            println!("{network}, Search {search}");
            check(Engine::spawn_configured(network, search));
        }
    }
}

/// Plays a game to its end. The first engine moves first.
pub fn play_game(fen: &str, engines: [&mut Engine; 2], nodes: u32) -> Game {
    let (mut game, mut moves) = (Game::new(parse_fen(fen, Castling::Detect).unwrap()), Vec::new());
    while !game.is_over() {
        let command = format!("position fen {fen} moves {}\ngo nodes {nodes}", moves.join(" "));
        let answer = engines[moves.len() % 2].run_search(&command);
        game.make_move(game.get_position().parse_uci_move(answer.get_best_move()).unwrap());
        moves.push(answer.get_best_move().to_owned());
    }
    game
}

/// The engine's output for one `go`.
#[derive(Debug)]
pub struct SearchOutput(pub Vec<String>);

/// The word after `key` on a line.
pub fn get_field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split(' ').skip_while(|&word| word != key).nth(1)
}

impl SearchOutput {
    pub fn get_pv_moves(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter(|line| line.starts_with("bestmove"))
            .filter_map(|line| get_field(line, "bestmove"))
            .collect()
    }

    pub fn get_best_move(&self) -> &str {
        self.get_pv_moves()[0]
    }

    pub fn contains_text(&self, words: &str) -> bool {
        self.0.iter().any(|line| line.contains(words))
    }

    pub fn get_scored_lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|line| line.starts_with("info depth"))
    }

    pub fn get_last_line(&self) -> &str {
        self.get_scored_lines().next_back().unwrap()
    }

    /// A number on the last scored line.
    #[track_caller]
    pub fn get_number(&self, key: &str) -> i64 {
        get_field(self.get_last_line(), key).unwrap_or_else(|| panic!("{self:?}")).parse().unwrap()
    }

    pub fn get_mate_moves(&self) -> Option<i32> {
        get_field(self.get_last_line(), "mate").map(|moves| moves.parse().unwrap())
    }

    /// Checks what match runners check: the move and every line are legal in `fen`, no line runs
    /// past the end of the game, and a mate's line has its exact length and ends in mate.
    #[track_caller]
    pub fn assert_legal_output(&self, fen: &str) {
        let start = Game::new(parse_fen(fen, Castling::Detect).unwrap());
        start.get_position().parse_uci_move(self.get_best_move()).unwrap();
        for line in self.get_scored_lines() {
            let (mut game, moves) = (start.clone(), line.split_once(" pv ").unwrap().1.split(' '));
            for (ply, mv) in moves.clone().enumerate() {
                assert!(ply == 0 || !game.is_over(), "{fen}: {line}");
                game.make_move(game.get_position().parse_uci_move(mv).unwrap());
            }
            if let Some(mate) = get_field(line, "mate").map(|moves| moves.parse::<i32>().unwrap()) {
                assert_eq!(
                    moves.count() as i32,
                    if mate > 0 { 2 * mate - 1 } else { -2 * mate },
                    "{fen}: {line}"
                );
                assert!(
                    game.get_position().is_in_check()
                        && game.get_position().list_legal_moves().is_empty(),
                    "{fen}: {line}"
                );
            }
        }
        let first = self.get_scored_lines().rfind(|line| get_field(line, "multipv") == Some("1"));
        assert!(
            first.is_none_or(|line| get_field(line, "pv") == Some(self.get_best_move())),
            "{self:#?}"
        );
    }
}
