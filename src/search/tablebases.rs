//! Syzygy tablebases: DTZ at the root, and WDL inside the tree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::{env, io};

use shakmaty::{Chess, Move, Position as _};
use shakmaty_syzygy::{AmbiguousWdl, SyzygyError, Tablebase, Wdl};

use super::Score;
use crate::game::{Game, Position};
use crate::platform::files::{create_tablebase, list_directory};

/// The tablebase files of some directories, read on demand.
pub struct Tablebases {
    tables: Tablebase<Chess>,
    file_count: usize,
    /// Positions with more pieces are not probed.
    pub piece_limit: usize,
    /// Positions with the most pieces allowed are probed only at this remaining depth or more.
    pub min_probe_depth: i32,
    hits: AtomicU64,
    /// The tables that have failed a probe, and the messages not yet reported.
    probe_errors: Mutex<(BTreeSet<String>, Vec<String>)>,
}

/// The tables' verdict on a root move.
#[derive(Clone, Copy)]
pub struct ProbedMove {
    pub mv: Move,
    /// Its result for the side that makes it.
    pub outcome: AmbiguousWdl,
    /// The score of `outcome`, unless the fifty-move rule may change it.
    pub proven_score: Option<Score>,
    /// Whether it keeps the best result.
    pub is_candidate: bool,
}

/// The result of probing the root.
pub struct RootProbe {
    pub moves: Vec<ProbedMove>,
    /// Whether DTZ tables ranked the moves. With WDL alone, the search must make progress.
    pub has_distances: bool,
}

/// Cursed wins and blessed losses are draws.
fn wdl_to_score(outcome: AmbiguousWdl) -> Score {
    match outcome {
        AmbiguousWdl::Win | AmbiguousWdl::MaybeWin => Score::TABLEBASE_WIN,
        AmbiguousWdl::Loss | AmbiguousWdl::MaybeLoss => -Score::TABLEBASE_WIN,
        _ => Score::DRAW,
    }
}

impl Tablebases {
    /// Opens `directories`, separated as in `PATH`, and returns the tables with error
    /// messages.
    pub fn open_directories(directories: &OsStr) -> (Option<Self>, Vec<String>) {
        let Some(mut tables) = create_tablebase() else {
            return (None, vec!["this platform has no file system for tablebases".into()]);
        };
        let (mut errors, mut count) = (Vec::new(), 0);
        for directory in
            env::split_paths(directories).filter(|directory| !directory.as_os_str().is_empty())
        {
            let files = list_directory(&directory).inspect_err(|error| {
                errors.push(format!(
                    "cannot read the tablebase directory {}: {error}",
                    directory.display()
                ))
            });
            for file in files.into_iter().flatten() {
                match tables.add_file(&file) {
                    Ok(()) => count += 1,
                    // The file name is not that of a table.
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                    Err(error) => {
                        errors.push(format!("skipped the table {}: {error}", file.display()))
                    }
                }
            }
        }
        if count == 0 {
            errors.push("no tablebase files were found; playing without".into());
        }
        (
            Some(Self {
                tables,
                file_count: count,
                piece_limit: usize::MAX,
                min_probe_depth: 1,
                hits: 0.into(),
                probe_errors: Mutex::default(),
            }),
            errors,
        )
    }

    /// Returns a summary of the files for the user.
    pub fn describe_files(&self) -> String {
        format!(
            "found {} tablebase files, for up to {} pieces",
            self.file_count,
            self.tables.max_pieces()
        )
    }

    /// Returns the successful probes of the current search.
    pub fn get_hit_count(&self) -> u64 {
        self.hits.load(Relaxed)
    }

    /// Returns a message for each table that has failed since the last call.
    pub fn take_probe_errors(&self) -> Vec<String> {
        std::mem::take(&mut self.probe_errors.lock().unwrap_or_else(PoisonError::into_inner).1)
    }

    fn record_probe<T>(&self, probe: Result<T, SyzygyError>) -> Option<T> {
        if let Err(SyzygyError::ProbeFailed { metric, material, error }) = &probe {
            let (known, unreported) =
                &mut *self.probe_errors.lock().unwrap_or_else(PoisonError::into_inner);
            if known.insert(format!("{metric} {material}")) {
                unreported.push(format!(
                    "the {metric} table {material} is damaged ({error}); playing on without it"
                ));
            }
        }
        self.hits.fetch_add(probe.is_ok().into(), Relaxed);
        probe.ok()
    }

    #[inline(always)]
    fn should_probe(&self, position: &Position, depth: i32) -> bool {
        let piece_count =
            position.get_board().occupied().count() + usize::from(depth < self.min_probe_depth);
        piece_count <= self.tables.max_pieces().min(self.piece_limit)
            && !position.as_chess().castles().any()
    }

    /// The side to move's result. It is known exactly only just after a capture or a pawn move.
    #[inline(always)]
    pub fn probe_position(&self, position: &Position, depth: i32) -> Option<Score> {
        (position.get_halfmove_clock() == 0 && self.should_probe(position, depth))
            .then(|| self.probe_wdl(position).map(wdl_to_score))?
    }

    fn probe_wdl(&self, position: &Position) -> Option<AmbiguousWdl> {
        self.record_probe(self.tables.probe_wdl_after_zeroing(position.as_chess())).map(Wdl::into)
    }

    /// Returns the result of `mv` for the side that makes it, and the plies to the next zeroing
    /// move, which are 0 for a mate.
    fn probe_move(
        &self,
        game: &Game,
        mv: Move,
        with_distances: bool,
    ) -> Option<(AmbiguousWdl, u32)> {
        let after = game.with_move(mv);
        let position = after.get_position();
        Some(if position.is_checkmate() {
            (AmbiguousWdl::Win, 0)
        } else if after.is_drawn() {
            (AmbiguousWdl::Draw, 0)
        } else if mv.is_zeroing() || !with_distances {
            (-self.probe_wdl(position)?, 1)
        } else {
            let distance = self.record_probe(self.tables.probe_dtz(position.as_chess()))?;
            let outcome =
                AmbiguousWdl::from_dtz_and_halfmoves(distance, position.get_halfmove_clock());
            (-outcome, 1 + distance.ignore_rounding().0.unsigned_abs())
        })
    }

    /// Probes the root `moves` and resets the hit count. Returns `None` if the position is not in
    /// the tables.
    pub(super) fn probe_root(&self, game: &Game, moves: &[Move]) -> Option<RootProbe> {
        self.hits.store(0, Relaxed);
        let all = |with_distances| {
            let outcomes =
                moves.iter().map(|&mv| Some((mv, self.probe_move(game, mv, with_distances)?)));
            Some((outcomes.collect::<Option<Vec<_>>>()?, with_distances))
        };
        let (outcomes, has_distances) = self
            .should_probe(game.get_position(), i32::MAX)
            .then(|| all(true).or_else(|| all(false)))??;
        let best = outcomes.iter().map(|(_, (outcome, _))| *outcome).max()?;

        let distances = outcomes
            .iter()
            .filter(|(_, (outcome, _))| *outcome == best)
            .map(|(_, (_, plies))| *plies);
        let (shortest, longest) = (distances.clone().min()?, distances.max()?);
        // The search finds shorter mates than minimising DTZ does, so it chooses among all wins
        // until a position repeats.
        let allowed = match best {
            AmbiguousWdl::Win if !game.has_repeated() => 0..=longest,
            AmbiguousWdl::Win | AmbiguousWdl::MaybeWin | AmbiguousWdl::CursedWin => 0..=shortest,
            AmbiguousWdl::MaybeLoss => longest..=longest,
            _ => 0..=longest,
        };
        let is_exact = has_distances || game.get_position().get_halfmove_clock() == 0;
        let to_probed_move = |(mv, (outcome, plies))| ProbedMove {
            mv,
            outcome,
            proven_score: Some(wdl_to_score(outcome))
                .filter(|&score| is_exact || score == Score::DRAW),
            is_candidate: outcome == best && allowed.contains(&plies),
        };
        Some(RootProbe { moves: outcomes.into_iter().map(to_probed_move).collect(), has_distances })
    }
}
