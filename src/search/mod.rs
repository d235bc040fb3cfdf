//! Move selection: a network's own choice, alpha-beta, or PUCT.
//!
//! [`Search::choose_move`] chooses a move in any mode, and [`Predictor::predict_position`] returns
//! a network's output without a search.

mod alpha_beta;
mod clock;
mod control;
mod endgame;
mod hash;
mod human_policy;
mod interface;
mod limits;
mod mate_solver;
mod one_ply;
mod policy;
mod prediction;
mod predictor;
mod puct;
mod report;
mod request;
mod root_filter;
mod score;
mod stop_flag;
mod tablebases;
mod tunables;
mod wdl;

pub use alpha_beta::parameters::TUNABLES as ALPHA_BETA_TUNABLES;
pub use alpha_beta::shallow_search::{RootScorer, ShallowSearch};
use clock::Clock;
pub use control::Control;
pub use human_policy::{HumanModel, HumanPredictor, ObserverNetworks};
pub use interface::Search;
pub use limits::Limits;
pub use prediction::{Evaluation, MoveScore, Prediction};
pub use predictor::Predictor;
pub use puct::parameters::TUNABLES as PUCT_TUNABLES;
use report::MoveChoice;
pub use report::{Bound, MoveStatistics, Report, SearchResult, SearchStatistics, Variation};
use request::SearchContext;
pub use request::{EvaluationObserver, Mode, SearchRequest};
pub use score::{Ply, Score};
pub use tablebases::Tablebases;
pub use tunables::Tunable;
pub use wdl::Wdl;
