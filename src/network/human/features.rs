//! The human model's inputs. Any change here needs a new format version and a new model.

use shakmaty::{Move, Position as _, Role};

use super::board_features::{add_board_features, find_hanging_pieces, get_highest_role};
use super::feature_list::{Category, FeatureList, FeatureRows};
use super::{MODELLED_RATINGS, MoveObservation, Observation, OpeningCounts, REPLY_DEPTHS};
use crate::game::Position;
use crate::network::centipawns_to_value;

const LOSS_LIMITS: [i32; 14] = [1, 10, 20, 35, 50, 75, 100, 140, 190, 260, 350, 500, 800, 9000];
const SCORE_LIMITS: [i32; 10] = [-9000, -700, -350, -150, -50, 50, 150, 350, 700, 9000];
const RANK_LIMITS: [i32; 5] = [1, 2, 3, 5, 9];

/// The inputs for one position.
#[derive(Debug, Default)]
pub struct Features {
    /// The rows that all moves share.
    pub position: FeatureRows,
    /// Each legal move's own rows.
    pub moves: Vec<FeatureRows>,
}

impl Features {
    /// `counted_move` is the move that was played, if `openings` includes this game.
    #[inline(always)]
    pub fn new(
        observation: &Observation,
        openings: &OpeningCounts,
        counted_move: Option<Move>,
    ) -> Self {
        compute_features(observation, openings, counted_move).0
    }
}

/// Returns the number of rows that the features index.
pub fn count_features() -> usize {
    let (position, moves) = (&Position::default(), &[MoveObservation::default()]);
    let observation = Observation { position, earlier_moves: [None; 2], moves, rating: 0 };
    compute_features(&observation, &OpeningCounts::default(), None).1
}

#[inline(always)]
fn compute_features(
    observation: &Observation,
    openings: &OpeningCounts,
    counted_move: Option<Move>,
) -> (Features, usize) {
    let Observation { position, moves, .. } = *observation;
    let legal_moves = position.list_legal_moves();
    let count_games = |&mv: &Move| openings.get_count(position, mv, counted_move == Some(mv));
    let game_counts = Vec::from_iter(legal_moves.iter().map(count_games));
    let game_total = game_counts.iter().fold(0i32, |total, &count| total.saturating_add(count));
    let best_scores = std::array::from_fn(|depth| {
        moves.iter().map(|result| i32::from(result.scores[depth])).max().unwrap_or(0)
    });
    let hanging = find_hanging_pieces(position.get_board(), position.get_side_to_move());

    let mut shared = FeatureList::default();
    add_position_features(&mut shared, observation, best_scores);
    shared.add_categories([Category::from_role(get_highest_role(position.get_board(), hanging))]);
    let (mut move_rows, mut row_count) = (Vec::with_capacity(moves.len()), 0);
    for (mv, result, game_count) in itertools::izip!(legal_moves, moves, game_counts) {
        let mut list = FeatureList { offset: shared.offset, ..FeatureList::default() };
        add_engine_features(&mut list, result, moves, best_scores);
        add_opening_features(&mut list, game_count, game_total);
        add_board_features(&mut list, observation, mv, hanging);
        row_count = list.offset;
        move_rows.push(list.rows);
    }
    (Features { position: shared.rows, moves: move_rows }, row_count)
}

type BestScores = [i32; REPLY_DEPTHS.len()];

#[inline(always)]
fn add_position_features(
    list: &mut FeatureList,
    observation: &Observation,
    best_scores: BestScores,
) {
    let Observation { position, earlier_moves: [last_move, _], moves, rating } = *observation;
    let rating = rating.clamp(*MODELLED_RATINGS.start(), *MODELLED_RATINGS.end()) as f32;
    // A linear and a quadratic term keep the model smooth in the rating, where data is scarce too.
    let standard_rating = (rating - 1600.0) / 400.0;
    list.add_number(standard_rating);
    list.add_number(standard_rating * standard_rating / 3.0);

    let (chess, [quiescence_score, .., deepest_score]) = (position.as_chess(), best_scores);
    let opponent_officers = chess.them() & !chess.their(Role::Pawn);
    let fullmoves = chess.fullmoves().get().min(100) as i32;
    for (value, limits) in [
        (position.get_board().occupied().count() as i32, &[5, 8, 12, 16, 20, 24, 28, 31][..]),
        (opponent_officers.count() as i32, &[2, 3, 4]),
        (fullmoves, &[3, 6, 9, 13, 20, 30, 45]),
        (moves.len() as i32, &[3, 6, 12, 20, 30, 40]),
        (position.get_material_balance(), &[-450, -250, -50, 50, 250, 450]),
        (deepest_score, &SCORE_LIMITS),
        (deepest_score - quiescence_score, &[-200, -60, 60, 200]),
    ] {
        list.add_categories([Category::from_limits(value, limits)]);
    }
    list.add_categories([position.is_in_check(), chess.turn().is_white()].map(Category::from_flag));
    list.add_categories(
        [last_move.map(Move::role), last_move.and_then(Move::capture)].map(Category::from_role),
    );
}

/// FlyNet's probability and the shallow scores, each against those of the other moves.
#[inline(always)]
fn add_engine_features(
    list: &mut FeatureList,
    result: &MoveObservation,
    all_results: &[MoveObservation],
    best_scores: BestScores,
) {
    let better_count =
        all_results.iter().filter(|other| other.surprisal < result.surprisal).count();
    list.add_number(f32::from(result.surprisal.min(12_000)) / 2000.0 - 2.0);
    list.add_number(2.0 * (f32::from(result.surprisal) / -1000.0).exp());
    list.add_categories([Category::from_limits(better_count as i32, &RANK_LIMITS)]);
    for (depth, (score, best_score)) in result.scores.into_iter().zip(best_scores).enumerate() {
        let better_count = all_results.iter().filter(|other| other.scores[depth] > score).count();
        list.add_number(
            2.0 * (centipawns_to_value(best_score as f32) - centipawns_to_value(score.into())),
        );
        list.add_categories([Category::from_limits(best_score - i32::from(score), &LOSS_LIMITS)]);
        list.add_categories([
            Category::from_limits(better_count as i32, &RANK_LIMITS),
            Category::from_limits(score.into(), &[-9000, 9000]),
        ]);
    }
}

#[inline(always)]
fn add_opening_features(list: &mut FeatureList, game_count: i32, game_total: i32) {
    let share = game_count as f32 / game_total.max(1) as f32;
    list.add_number(if game_count > 0 { share.ln() / 2.0 } else { 0.0 });
    list.add_categories([
        Category::from_limits(game_total, &[1, 6, 15, 50, 250]),
        Category::from_limits((100.0 * share).ceil() as i32, &[1, 4, 10, 25, 50, 80]),
    ]);
}
