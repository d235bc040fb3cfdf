//! The worker, which executes engine commands one at a time.

use std::sync::Arc;

use anyhow::Result;
use shakmaty::CastlingMode;

use super::player::Player;
use super::{Event, EventSink, Settings};
use crate::game::{Game, count_leaf_nodes_by_move};
use crate::network::{Model, Network};
use crate::search::{Control, Limits, Mode, Report, SearchRequest, SearchResult, Wdl};

pub enum WorkerCommand {
    Configure(Settings),
    /// Load the model if that has not been tried yet.
    LoadModel,
    ClearSearchState,
    Search {
        game: Option<Game>,
        limits: Limits,
        control: Arc<Control>,
    },
    Perft {
        game: Game,
        depth: u8,
        control: Arc<Control>,
    },
    Predict(Game),
    Emit(Event),
}

pub struct Worker {
    events: EventSink,
    settings: Settings,

    /// The loaded model, or its load error. `None` until it is first needed.
    model: Option<Result<Arc<Model>, String>>,
    player: Player,
    /// Informational messages, which wait for the next search or prediction. Before `readyok`,
    /// python-chess warns of them.
    pending_notices: Vec<String>,
    /// Whether the current model and mode have been reported.
    is_model_reported: bool,
}

impl Worker {
    pub fn new(events: EventSink) -> Result<Self> {
        let settings = Settings::default();
        let player = Player::new(&settings)?;
        Ok(Self {
            events,
            settings,
            model: None,
            player,
            pending_notices: Vec::new(),
            is_model_reported: false,
        })
    }

    pub fn execute_command(&mut self, command: WorkerCommand) {
        match command {
            WorkerCommand::Configure(settings) => self.apply_settings(settings),
            WorkerCommand::LoadModel => self.load_model(),
            WorkerCommand::ClearSearchState => self.player.search.clear_state(),
            WorkerCommand::Search { game, limits, control } => {
                self.search_and_respond(game, &limits, control)
            }
            WorkerCommand::Perft { game, depth, control } => {
                let counts =
                    count_leaf_nodes_by_move(game.get_position(), depth, &|| control.is_stopped());
                drop(control);
                let castling = self.get_castling_mode(Some(&game));
                self.emit_event(counts.map_or(Event::Notice("perft stopped".into()), |counts| {
                    Event::Perft(counts, castling)
                }));
            }
            WorkerCommand::Predict(game) => self.predict_position(&game),
            WorkerCommand::Emit(event) => self.emit_event(event),
        }
    }

    fn emit_event(&self, event: Event) {
        (self.events)(event);
    }

    /// Sends `message` to the client, and to standard error for the operator.
    fn report_error(&self, message: String) {
        tracing::error!("{message}");
        self.emit_event(Event::Notice(message));
    }

    fn get_castling_mode(&self, game: Option<&Game>) -> CastlingMode {
        CastlingMode::from_chess960(self.settings.chess960 || game.is_some_and(Game::is_chess960))
    }

    fn apply_settings(&mut self, settings: Settings) {
        let old = std::mem::replace(&mut self.settings, settings);
        let new = &self.settings;
        for error in self.player.apply_settings(&old, new, &mut self.pending_notices) {
            self.report_error(format!("{error:#}"));
        }
        let model_changed = new.model_path != old.model_path
            || new.model_path.is_none() && new.network != old.network;
        let mode_changed = (new.search, new.legacy_turn) != (old.search, old.legacy_turn);
        // Setting unchanged options retries a model that failed to load.
        if model_changed || *new == old && matches!(self.model, Some(Err(_))) {
            self.model = None;
        }
        if model_changed || mode_changed {
            self.player.search.clear_state();
            self.is_model_reported = false;
            self.load_model();
        }
    }

    fn load_model(&mut self) {
        if self.model.is_none() {
            let loaded = match &self.settings.model_path {
                Some(path) => Model::load_from_path(path),
                None => Model::load_embedded(self.settings.network),
            };
            let loaded =
                loaded.map(Arc::new).map_err(|error| format!("no model is loaded: {error:#}"));
            self.model = Some(loaded.inspect_err(|cause| self.report_error(cause.clone())));
        }
    }

    /// Emits the pending notices, and the model and the mode if they have changed.
    fn report_configuration(&mut self, model: &Model) {
        if !std::mem::replace(&mut self.is_model_reported, true) {
            let mode = Mode::from_search_flag(self.settings.search).get_description(&model.network);
            let is_legacy =
                self.settings.legacy_turn && matches!(model.network, Network::StockBear(_));
            let suffix = if is_legacy { ", LegacyTurn" } else { "" };
            self.pending_notices.push(format!(
                "model {} ({}), mode {mode}{suffix}",
                model.network.get_kind(),
                model.origin
            ));
            self.pending_notices.extend(model.network.get_unit_warning().map(String::from));
        }
        self.pending_notices.drain(..).map(Event::Notice).for_each(&*self.events);
    }

    /// Returns the model, or emits the load error and returns `None`.
    fn get_model(&mut self) -> Option<Arc<Model>> {
        match &self.model {
            None => self.load_model(),
            Some(Err(cause)) => self.emit_event(Event::Notice(cause.clone())),
            Some(Ok(_)) => {}
        }
        let model = self.model.as_mut()?.as_mut().ok()?;
        Arc::get_mut(model)?.network.set_legacy_turn(self.settings.legacy_turn);
        let model = Arc::clone(model);
        self.report_configuration(&model);
        Some(model)
    }

    /// Searches, and emits `BestMove` when the protocol allows it.
    fn search_and_respond(&mut self, game: Option<Game>, limits: &Limits, control: Arc<Control>) {
        let model = game.as_ref().and_then(|_| self.get_model());
        let castling = self.get_castling_mode(game.as_ref());
        let (events, show_wdl) = (self.events.clone(), self.settings.show_wdl);
        let subject = game.as_ref().zip(model.as_ref().map(|model| &model.network));
        let mut send_report = |report| {
            let wdl = match (&report, subject) {
                (Report::Variation(line), Some((game, network))) if show_wdl => {
                    Some(Wdl::from_variation(line, game, &network.get_calibration().wdl))
                }
                _ => None,
            };
            events(Event::Report(report, wdl, castling));
        };
        let result = subject.map_or_default(|(game, network)| {
            self.run_search(network, game, limits, &control, &mut send_report)
        });
        control.wait_until_bestmove_is_allowed(limits.infinite);
        // python-chess discards `info` lines from before `ponderhit`, so the last ones are
        // repeated.
        result
            .lines
            .into_iter()
            .filter(|_| limits.ponder)
            .map(Report::Variation)
            .for_each(send_report);
        // The control is dropped first, so that a client which has read `bestmove` finds no running
        // search.
        drop(control);
        self.emit_event(Event::BestMove(result.best_move, result.ponder_move, castling));
    }

    fn run_search(
        &mut self,
        network: &Network,
        game: &Game,
        limits: &Limits,
        control: &Control,
        report: &mut (dyn FnMut(Report) + Send),
    ) -> SearchResult {
        let position = game.get_position();
        if position.list_legal_moves().is_empty() {
            self.emit_event(Event::GameOver { is_checkmate: position.is_in_check() });
            return SearchResult::default();
        }
        let settings = &self.settings;
        let request = SearchRequest {
            mode: Mode::from_search_flag(settings.search),
            line_count: settings.line_count,
            reports_move_statistics: settings.move_statistics,
            move_overhead: settings.move_overhead,
            control: Some(control),
            ..SearchRequest::new(game, limits)
        };

        let mut result = self.player.play_move(network, settings, request, report);
        // A ponder move costs a second prediction, so it is computed only if `Ponder` is on.
        if let Some(mv) = result.best_move.filter(|_| settings.ponder && !settings.search) {
            result.ponder_move = self
                .player
                .predictor
                .predict_position(network, &position.with_move(mv))
                .get_best_move();
        }
        result
    }

    fn predict_position(&mut self, game: &Game) {
        let Some(model) = self.get_model() else { return };
        let prediction =
            self.player.predictor.predict_position(&model.network, game.get_position());
        self.emit_event(Event::Prediction(
            prediction,
            model.network.describe_output(),
            self.get_castling_mode(Some(game)),
        ));
    }
}
