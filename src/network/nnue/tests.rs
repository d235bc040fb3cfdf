//! The fast paths against the definitions in docs/models.md, written out without shortcuts.

use itertools::iproduct;
use rand::prelude::*;
use rand_pcg::Pcg64;
use shakmaty::{Piece, Role, Square};

use super::*;
use crate::backend::{Kernels, dispatch};
use crate::game::testing::generate_random_positions;
use crate::network::tensors::TensorFile;

fn draw_values<T: TryFrom<i32>>(rng: &mut Pcg64, count: usize, limit: i32) -> Vec<T> {
    (0..count).filter_map(|_| rng.random_range(-limit..=limit).try_into().ok()).collect()
}

fn create_random_network(width: usize) -> Nnue {
    let rng = &mut Pcg64::seed_from_u64(1);
    let weights = draw_values(rng, FeatureSet::Threats.get_feature_count() * width, 12);
    let biases = draw_values(rng, width, 60);
    let create_stack = |_| {
        let weights = [16 * width, 32 * 32, 32].map(|count| draw_values(rng, count, 40));
        let biases = [16, 32, 1].map(|count| draw_values(rng, count, 3000));
        LayerStack::new(weights.each_ref().map(Vec::as_slice), biases.each_ref().map(Vec::as_slice))
    };
    Nnue::new(&weights, &biases, (0..8).map(create_stack).collect::<Result<_>>().unwrap()).unwrap()
}

/// Returns a width-128 `.nnue` file with seeded weights, its arrays raw or in LEB128.
fn create_stockfish_file(is_compressed: bool, weight_limit: i32) -> Vec<u8> {
    let rng = &mut Pcg64::seed_from_u64(2);
    let header: [u32; 5] = [0x7af3_2f20, 0, 4, u32::from_le_bytes(*b"test"), 0x7f23_4cb8 ^ 256];
    let mut file = bytemuck::cast_slice(&header).to_vec();
    for (count, size, limit) in
        [(128, 2, 90), (22_528 * 128, 2, weight_limit), (22_528 * 8, 4, 40_000)]
    {
        let mut bytes = Vec::new();
        for mut value in draw_values::<i32>(rng, count, limit) {
            if !is_compressed {
                bytes.extend(&value.to_le_bytes()[..size]);
                continue;
            }
            while !(-64..64).contains(&value) {
                bytes.push(value as u8 | 128);
                value >>= 7;
            }
            bytes.push(value as u8 & 127);
        }
        if is_compressed {
            file.extend(b"COMPRESSED_LEB128".iter().chain(&(bytes.len() as u32).to_le_bytes()));
        }
        file.extend(bytes);
    }
    for _ in 0..8 {
        file.extend([0; 4]);
        for (output_count, input_count) in [(16, 128), (32, 32), (1, 32)] {
            file.extend(bytemuck::cast_slice(&draw_values::<i32>(rng, output_count, 3000)));
            file.extend(bytemuck::cast_slice(&draw_values::<i8>(
                rng,
                output_count * input_count,
                40,
            )));
        }
    }
    file
}

fn list_expected_features(board: &Board, side: Color) -> Vec<u16> {
    let mut board = if side.is_white() { board.clone() } else { board.clone().into_mirrored() };
    if board.king_of(Color::White).unwrap() as usize % 8 >= 4 {
        board.flip_horizontal();
    }
    let king = board.king_of(Color::White).unwrap() as usize;
    let king_bucket = match (king / 8, king % 8) {
        (rank @ 0..2, file) => 4 * rank + file,
        (rank, file) => [8, 10, 12, 12, 14, 14][rank - 2] + file / 2,
    };
    let get_index = |piece: Piece, role_count: usize| {
        piece.role as usize - 1 + role_count * usize::from(piece.color.is_black())
    };
    let mut features = Vec::new();
    for (from, piece) in &board {
        features.push(768 * king_bucket + 64 * get_index(piece, 6) + from as usize);
        for (to, other) in &board {
            if other.role != Role::King && board.attacks_from(from).contains(to) {
                features.push(
                    12_288 + 64 * (10 * get_index(piece, 6) + get_index(other, 5)) + to as usize,
                );
            }
            let file_difference = to.file() - from.file();
            if (piece.role, other.role) == (Role::Pawn, Role::Pawn)
                && (file_difference == 1 || file_difference == 0 && from < to)
            {
                let first = get_index(piece, 48) + from as usize - 8;
                let second = get_index(other, 6) + to.rank() as usize - 1;
                features.push(19_968 + 24 * first + 12 * file_difference as usize + second);
            }
        }
    }
    features.sort_unstable();
    features.dedup();
    features.into_iter().map(|feature| feature as u16).collect()
}

fn compute_expected_centipawns(
    (weights, biases, stacks): &(Vec<i8>, &[i16], &[LayerStack]),
    board: &Board,
    side_to_move: Color,
) -> i32 {
    let width = biases.len();
    let mut inputs = Vec::new();
    for side in [side_to_move, !side_to_move] {
        let features = list_expected_features(board, side);
        let get_unit = |unit: usize| {
            let column =
                features.iter().map(|&row| i32::from(weights[usize::from(row) * width + unit]));
            (i32::from(biases[unit]) + column.sum::<i32>()).clamp(0, 127)
        };
        inputs.extend((0..width / 2).map(|unit| get_unit(unit) * get_unit(unit + width / 2) / 128));
    }
    let (weights, biases) = stacks[((board.occupied().count() - 1) / 4).min(7)].get_tensors();
    let apply_layer = |layer: usize, inputs: Vec<i32>| -> Vec<i32> {
        let dot = |row: &[i8]| row.iter().zip(&inputs).map(|(&w, x)| i32::from(w) * x).sum::<i32>();
        weights[layer]
            .chunks(inputs.len())
            .zip(biases[layer])
            .map(|(row, bias)| dot(row) + bias)
            .collect()
    };
    let clip = |sum: &i32| (sum >> 6).clamp(0, 127);
    let first = apply_layer(0, inputs);
    let squares = first.iter().map(|&sum| (i64::from(sum).pow(2) >> 19).min(127) as i32);
    let second = apply_layer(1, squares.chain(first.iter().map(clip)).collect());
    (apply_layer(2, second.iter().map(clip).collect())[0] + first[15] * 9600 / 8128) / 32
}

fn list_features(board: &Board) -> FeatureList {
    let (feature_set, mut list) = (FeatureSet::Threats, FeatureList::default());
    let encoded = dispatch!(Kernels::select_fastest(), backend => EncodedBoard::new(backend, feature_set, board));
    encoded.list_features(
        &EncodedBoard::EMPTY,
        feature_set,
        feature_set.get_perspectives(board),
        &mut list,
    );
    list
}

/// Returns boards with all 64 squares occupied, which a FEN may describe.
fn create_full_boards() -> Vec<Board> {
    let rng = &mut Pcg64::seed_from_u64(3);
    let create_board = |pawn_share: f64| {
        let mut board = Board::empty();
        for square in Square::ALL {
            let is_pawn = (8..56).contains(&(square as u8)) && rng.random_bool(pawn_share);
            let role = if is_pawn { Role::Pawn } else { Role::ALL[rng.random_range(1..5)] };
            board.set_piece_at(square, role.of(Color::from_white(rng.random())));
        }
        board.set_piece_at(Square::B1, Color::White.king());
        board.set_piece_at(Square::G8, Color::Black.king());
        board
    };
    [0.0, 0.3, 0.7, 1.0].map(create_board).into()
}

#[test]
fn feature_lists_match_the_definition() {
    let boards = generate_random_positions(20, 1500)
        .into_iter()
        .map(|position| position.get_board().clone());
    for board in boards.chain(create_full_boards()) {
        let list = list_features(&board);
        for (index, side) in [Color::White, Color::Black].into_iter().enumerate() {
            let mut features = list.get_indices(index).to_vec();
            features.sort_unstable();
            assert_eq!(features, list_expected_features(&board, side), "{board} for {side}");
        }
    }
}

#[test]
fn forward_pass_matches_the_definition_on_every_backend() {
    let positions = generate_random_positions(21, 1200).into_iter().step_by(12);
    let boards: Vec<_> = positions
        .map(|position| position.get_board().clone())
        .chain(create_full_boards())
        .collect();
    for width in [128, 384] {
        let network = create_random_network(width);
        let tensors = network.get_tensors().unwrap();
        for (board, side) in iproduct!(&boards, Color::ALL) {
            let expected = compute_expected_centipawns(&tensors, board, side);
            for kernels in Kernels::list_available() {
                let actual = dispatch!(kernels, backend => AccumulatorCache::new(&network).evaluate_board(backend, board, side));
                assert_eq!(actual.centipawns, expected, "{board} on {}", kernels.get_name());
            }
        }
    }
}

#[test]
fn incremental_updates_equal_a_full_refresh() {
    let (rng, all_kernels) = (&mut Pcg64::seed_from_u64(4), Kernels::list_available());
    let (stockfish, _) = Nnue::read_stockfish_file(&create_stockfish_file(false, 30)).unwrap();
    for network in [create_random_network(256), stockfish] {
        // Half of the roots are from Chess960 games.
        for root in generate_random_positions(22, 2000).into_iter().step_by(25) {
            let (mut cache, mut line) = (AccumulatorCache::new(&network), vec![root]);
            for _ in 0..150 {
                let mut position = line[line.len() - 1].clone();
                if rng.random_bool(0.1) {
                    position = position.with_null_move().unwrap_or(position);
                }
                if rng.random_bool(0.6) {
                    let (board, side_to_move) = (position.get_board(), position.get_side_to_move());
                    let actual = dispatch!(*all_kernels.choose(rng).unwrap(), backend => cache.evaluate_board(backend, board, side_to_move));
                    let expected = dispatch!(all_kernels[0], backend => AccumulatorCache::new(&network).evaluate_board(backend, board, side_to_move));
                    assert_eq!(actual, expected, "{}", position.to_fen());
                }
                if line.len() > 1 && rng.random_bool(0.35) {
                    line.pop();
                    cache.pop_ply();
                } else if let Some(&mv) = position.list_legal_moves().choose(rng) {
                    line.push(position.with_move(mv));
                    cache.push_ply();
                }
            }
        }
    }
}

/// Hill-climbs towards the board with legal material that has the most features.
#[test]
fn legal_material_stays_below_the_active_feature_bound() {
    let (rng, mut board, mut max_count) = (&mut Pcg64::seed_from_u64(5), Board::new(), 0);
    for _ in 0..30_000 {
        let (mut candidate, [from, to]) =
            (board.clone(), [0; 2].map(|_| *Square::ALL.choose(rng).unwrap()));
        let removed = [from, to].map(|square| candidate.remove_piece_at(square));
        for (piece, square) in removed.into_iter().zip([to, from]) {
            let Some(mut piece) = piece else { continue };
            if piece.role == Role::Pawn && !(8..56).contains(&(square as u8)) {
                piece.role = Role::ALL[rng.random_range(1..5)];
            }
            candidate.set_piece_at(square, piece);
        }
        let count = list_features(&candidate).get_indices(0).len();
        if count + 1 >= max_count {
            (board, max_count) = (candidate, count.max(max_count));
        }
    }
    assert!((130..=MAX_ACTIVE_FEATURES).contains(&max_count), "{max_count}");
}

#[test]
fn weights_that_could_overflow_are_refused() {
    let network = create_random_network(128);
    let (mut weights, biases, stacks) = network.get_tensors().unwrap();
    let large_bias = Nnue::new(&weights, &[128; 128], stacks.to_vec()).unwrap_err();
    weights[77] = -128;
    for error in [
        large_bias,
        Nnue::new(&weights, biases, stacks.to_vec()).unwrap_err(),
        LayerStack::new([&[0; 2048], &[0; 1024], &[0; 32]], [&[i32::MIN; 16], &[0; 32], &[0]])
            .unwrap_err(),
        Nnue::read_stockfish_file(&create_stockfish_file(false, 1100)).unwrap_err(),
    ] {
        assert!(error.to_string().contains("overflow"), "{error}");
    }
}

#[test]
fn release_file_round_trips() {
    let network = create_random_network(128);
    let files = network.serialize_files().unwrap();
    let reloaded =
        Nnue::read_tensors(&TensorFile::parse_bytes("model", &files[0].1).unwrap()).unwrap();
    for position in generate_random_positions(23, 200) {
        let [before, after] = [&network, &reloaded].map(|network| {
            dispatch!(Kernels::select_fastest(), backend => AccumulatorCache::new(network).evaluate_board(backend, position.get_board(), position.get_side_to_move()))
        });
        assert_eq!(before, after);
    }
}

#[test]
fn leb128_and_raw_files_give_the_same_network() {
    let [raw, compressed] = [false, true].map(|is_compressed| {
        let (network, description) = Nnue::read_stockfish_file(&create_stockfish_file(is_compressed, 200)).unwrap();
        assert_eq!(description, "test");
        let mut cache = AccumulatorCache::new(&network);
        let evaluate = |position: crate::game::Position| {
            dispatch!(Kernels::select_fastest(), backend => cache.evaluate_board(backend, position.get_board(), position.get_side_to_move()))
        };
        generate_random_positions(24, 300).into_iter().map(evaluate).collect::<Vec<_>>()
    });
    assert_eq!(raw, compressed);
}

#[test]
fn damaged_and_unsupported_stockfish_files_are_refused_with_the_cause() {
    let file = create_stockfish_file(true, 30);
    let replace_word = |offset: usize, word: u32| {
        [&file[..offset], &word.to_le_bytes(), &file[offset + 4..]].concat()
    };
    let mut version_15 = file.clone();
    let second_layer = &mut version_15[file.len() - 36 - 1024..][..1024];
    second_layer.chunks_mut(32).for_each(|row| row[15..].fill(0));
    for (bytes, cause) in [
        (file[..2].to_vec(), "in the header: the file is truncated"),
        (file[..100_000].to_vec(), "in the feature weights: the file is truncated"),
        (file[..file.len() - 1].to_vec(), "in layer stack 7: the file is truncated"),
        ([&file[..], b"\n"].concat(), "1 bytes follow"),
        (replace_word(0, 0x7af3_2f16), "the version is 0x7af32f16"),
        (replace_word(8, u32::MAX), "truncated"),
        (replace_word(16, 0x8f23_4cb8 ^ 2048), "threat inputs"),
        (replace_word(37, 5), "is missing or out of range"),
        (replace_word(41, u32::MAX), "is missing or out of range"),
        (version_15, "15 inputs, expected 30"),
    ] {
        let error = format!("{:#}", Nnue::read_stockfish_file(&bytes).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}
