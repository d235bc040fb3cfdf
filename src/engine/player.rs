//! Game play around the search: the opening book, the strength limit and the temperature.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use shakmaty::Move;

use super::Settings;
use super::strength::Level;
use super::thinking_time::draw_thinking_time;
use crate::formats::polyglot::Book;
use crate::network::Network;
use crate::search::{
    HumanModel, HumanPredictor, Limits, Mode, Predictor, Report, Search, SearchRequest,
    SearchResult, Tablebases,
};

/// The node limit for a book move, which is searched only for a score and a ponder move.
const BOOK_NODES: u64 = 1000;

pub struct Player {
    pub search: Search,
    pub predictor: Predictor,
    book: Option<Book>,
    tablebases: Option<Tablebases>,
    /// Loaded when a strength limit first needs it.
    human: Option<(HumanModel, HumanPredictor)>,
    rng: Pcg64,
}

fn create_rng(seed: usize) -> Pcg64 {
    Pcg64::seed_from_u64(if seed == 0 { RandomState::new().hash_one(()) } else { seed as u64 })
}

impl Player {
    pub fn new(settings: &Settings) -> Result<Self> {
        let (search, rng) = (Search::new(settings.hash_megabytes)?, create_rng(settings.seed));
        Ok(Self {
            search,
            predictor: Predictor::default(),
            book: None,
            tablebases: None,
            human: None,
            rng,
        })
    }

    /// Applies the difference between the `old` and `new` settings, adds informational messages to
    /// `notices`, and returns the errors.
    pub fn apply_settings(
        &mut self,
        old: &Settings,
        new: &Settings,
        notices: &mut Vec<String>,
    ) -> Vec<anyhow::Error> {
        let mut errors = Vec::new();
        // Setting unchanged options retries whatever failed before.
        let is_retry = new == old;
        if new.thread_count != old.thread_count || is_retry {
            match self.search.set_thread_count(new.thread_count) {
                Ok(count) if count < new.thread_count => {
                    notices.push(format!("Threads is limited to {count}, two for each core"))
                }
                outcome => errors.extend(outcome.err()),
            }
        }
        if new.search
            && new.temperature > 0
            && (new.search, new.temperature) != (old.search, old.temperature)
        {
            notices.push("Temperature applies only with Search off; UCI_LimitStrength varies a search's moves".into());
        }
        if new.hash_megabytes != old.hash_megabytes || is_retry {
            errors.extend(self.search.resize_hash(new.hash_megabytes).err());
        }
        if new.seed != old.seed {
            self.rng = create_rng(new.seed);
        }
        if new.book_file != old.book_file || is_retry && self.book.is_none() {
            let opened = new.book_file.as_deref().map(Book::open_path).transpose();
            self.book = opened.map_err(|error| errors.push(error)).ok().flatten();
        }
        if new.syzygy_path != old.syzygy_path {
            let opened = new
                .syzygy_path
                .as_ref()
                .map(|directories| Tablebases::open_directories(directories.as_os_str()));
            let (tablebases, messages) = opened.unwrap_or_default();
            errors.extend(messages.into_iter().map(anyhow::Error::msg));
            notices.extend(tablebases.as_ref().map(Tablebases::describe_files));
            self.tablebases = tablebases;
        }
        if let Some(tablebases) = &mut self.tablebases {
            (tablebases.piece_limit, tablebases.min_probe_depth) =
                (new.syzygy_probe_limit, new.syzygy_probe_depth as i32);
        }
        // Entries from other tablebases or from another strength level must not be reused.
        if new.syzygy_path != old.syzygy_path
            || new.syzygy_probe_limit != old.syzygy_probe_limit
            || new.get_rating() != old.get_rating()
        {
            self.search.clear_state();
        }
        if new.human_model_path != old.human_model_path {
            self.human = None;
        }
        if new.get_rating().is_some() || new.match_opponent {
            errors.extend(self.load_human_model(new).err());
        }
        errors
    }

    fn load_human_model(
        &mut self,
        settings: &Settings,
    ) -> Result<&mut (HumanModel, HumanPredictor)> {
        let human = match self.human.take() {
            Some(human) => human,
            None => (
                HumanModel::load_release(settings.human_model_path.as_deref())
                    .context("no human model is loaded")?,
                HumanPredictor::new()?,
            ),
        };
        Ok(self.human.insert(human))
    }

    pub fn play_move(
        &mut self,
        network: &Network,
        settings: &Settings,
        request: SearchRequest,
        report: &mut (dyn FnMut(Report) + Send),
    ) -> SearchResult {
        let rating = settings.get_rating().filter(|_| !settings.is_analysis(request.limits));
        let from_book = self.draw_book_move(settings, request, report).unwrap_or_else(|error| {
            report(Report::Notice(format!("{error:#}")));
            None
        });
        let has_temperature =
            request.mode == Mode::NoSearch && settings.temperature > 0 && rating.is_none();
        let sampled_move = match from_book {
            None if has_temperature => {
                self.draw_move(network, request, settings.temperature as f32)
            }
            _ => from_book,
        };
        match (sampled_move, rating) {
            (Some(mv), _) => {
                self.search_candidates(network, request, (vec![mv], BOOK_NODES), report)
            }
            (None, Some(rating)) => self
                .play_at_rating(network, (settings, rating), request, report)
                .unwrap_or_else(|error| {
                    report(Report::Notice(format!("{error:#}")));
                    SearchResult::default()
                }),
            (None, None) => {
                let request = SearchRequest { tablebases: self.tablebases.as_ref(), ..request };
                self.search.choose_move(network, request, report)
            }
        }
    }

    /// Draws a book move by weight. Analysis uses no book.
    fn draw_book_move(
        &mut self,
        settings: &Settings,
        request: SearchRequest,
        report: &mut (dyn FnMut(Report) + Send),
    ) -> Result<Option<Move>> {
        let SearchRequest { game, limits, .. } = request;
        if !settings.own_book || settings.is_analysis(limits) || game.is_chess960() {
            return Ok(None);
        }
        let book =
            self.book.as_mut().context("OwnBook is on, but BookFile names no usable book")?;
        let mut moves = book.find_moves(game.get_position()).context("cannot read the book")?;
        moves.retain(|&(mv, _)| limits.is_move_allowed(mv) && !game.is_repeated_by(mv));
        let sampled_move = moves
            .choose_weighted(&mut self.rng, |&(_, weight)| u32::from(weight))
            .ok()
            .map(|entry| entry.0);
        sampled_move.inspect(|_| report(Report::Book(moves)));
        Ok(sampled_move)
    }

    /// Samples from the softmax of the logits, or of the scores in pawns, at a temperature of
    /// `hundredths` / 100.
    fn draw_move(
        &mut self,
        network: &Network,
        request: SearchRequest,
        hundredths: f32,
    ) -> Option<Move> {
        let mut moves = self
            .predictor
            .predict_position(network, request.game.get_position())
            .list_move_numbers();
        moves.retain(|&(mv, _)| request.limits.is_move_allowed(mv));
        let &(_, best) = moves.first()?;
        let weight =
            |&(_, number): &(Move, f32)| (-100.0 * (best - number).abs() / hundredths).exp();
        moves.choose_weighted(&mut self.rng, weight).ok().map(|&(mv, _)| mv)
    }

    fn play_at_rating(
        &mut self,
        network: &Network,
        (settings, rating): (&Settings, usize),
        request: SearchRequest,
        report: &mut (dyn FnMut(Report) + Send),
    ) -> Result<SearchResult> {
        let (model, predictor) = self.load_human_model(settings)?;
        let mut probabilities = predictor.predict_moves(model, request.game, rating)?;
        probabilities.retain(|&(mv, _)| request.limits.is_move_allowed(mv));
        let thinking_time = draw_thinking_time(&request, &probabilities, &mut self.rng);
        let level = Level::new(rating, request.game.get_position());
        let candidates =
            level.draw_candidates(request.game.get_position(), probabilities, &mut self.rng);
        let result = self.search_candidates(network, request, (candidates, level.nodes), report);
        if let Some(control) = request.control.filter(|_| settings.human_timing) {
            control.wait_on_clock(thinking_time);
        }
        Ok(result)
    }

    /// Searches only `search_moves`, for at most `node_limit` nodes.
    fn search_candidates(
        &mut self,
        network: &Network,
        request: SearchRequest,
        (search_moves, node_limit): (Vec<Move>, u64),
        report: &mut (dyn FnMut(Report) + Send),
    ) -> SearchResult {
        let limits = &Limits { search_moves, ..request.limits.with_node_limit(node_limit) };
        self.search.choose_move(network, SearchRequest { limits, ..request }, report)
    }
}
