//! Bearfly, a UCI chess engine: alpha-beta on an NNUE, and MCTS on the FlyNet policy network.
//!
//! Load a model, evaluate a position, search with limits, and receive the lines:
//!
//! ```
//! use bearfly::formats::{Castling, parse_fen};
//! use bearfly::game::Game;
//! use bearfly::network::{Model, NetworkKind};
//! use bearfly::search::{Evaluation, Limits, Predictor, Search, SearchRequest};
//!
//! let network = Model::load_embedded(NetworkKind::Nnue)?.network;
//! let game = Game::new(parse_fen("6k1/5ppp/8/8/8/8/5PPP/R5K1 w - -", Castling::Detect)?);
//! let prediction = Predictor::default().predict_position(&network, game.get_position());
//! assert!(matches!(prediction.evaluation, Evaluation::PawnsForWhite(1.0..)));
//!
//! let limits = Limits { depth: Some(6), ..Limits::default() };
//! let request = SearchRequest { line_count: 3, ..SearchRequest::new(&game, &limits) };
//! let result = Search::new(16)?.choose_move(&network, request, &mut |report| println!("{report:?}"));
//! assert_eq!((result.lines.len(), result.lines[0].score.get_mate_moves()), (3, Some(1)));
//! # anyhow::Ok(())
//! ```
//!
//! Each module imports only from those before it: [`platform`], [`game`], [`formats`],
//! [`backend`], [`network`], [`search`], [`engine`], [`uci`]. With `--no-default-features` these
//! build for WebAssembly. The `tools` feature adds `data`, `train` and `analysis`.

#[cfg(feature = "tools")]
pub mod analysis;
pub mod backend;
#[cfg(feature = "tools")]
pub mod data;
pub mod engine;
pub mod formats;
pub mod game;
pub mod network;
pub mod platform;
pub mod search;
#[cfg(feature = "tools")]
pub mod train;
pub mod uci;

// Only the reference kernels call it, and they are also the fallback when no feature is set.
use libm as _;
pub use shakmaty;
