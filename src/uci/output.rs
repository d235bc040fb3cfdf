//! Formatting events as UCI lines.

use std::fmt::Write;

use shakmaty::{CastlingMode, File, Move, Piece, Rank, Square};
use vampirc_uci::{Serializable, UciInfoAttribute as Info, UciMessage};

use super::format_option_lines;
use crate::engine::Event;
use crate::game::Position;
use crate::search::{Bound, MoveStatistics, Prediction, Report, Variation, Wdl};

const HELP: &str = "\
Bearfly is a chess engine. It speaks UCI, usually to a GUI such as Cute Chess. For example:
  uci                                  list the options
  setoption name Threads value 2       set one
  position startpos moves e2e4 e7e5    set the position, or: position fen FEN
  go movetime 1000                     search it, or: go depth 20, go infinite, go perft 5
  stop                                 end the search
  d                                    show the board
  eval                                 show the network's scores, with no search
  flip                                 mirror the board and swap the colours
  quit
`bearfly --help` lists the other commands.";

/// Returns the UCI lines for `event`, and logs them.
pub fn format_event(event: &Event) -> Vec<String> {
    let lines = format_lines(event);
    lines.iter().for_each(|line| tracing::debug!("< {line}"));
    lines
}

fn format_lines(event: &Event) -> Vec<String> {
    match event {
        Event::Identification => {
            let name = UciMessage::id_name(concat!("Bearfly ", env!("CARGO_PKG_VERSION")));
            let id = [name, UciMessage::id_author("the Bearfly authors")]
                .map(|message| message.serialize());
            id.into_iter()
                .chain(format_option_lines())
                .chain([UciMessage::UciOk.serialize()])
                .collect()
        }
        Event::Ready => vec![UciMessage::ReadyOk.serialize()],
        Event::Notice(text) => vec![format_info_string(text)],
        Event::Failed(error) => vec![format_info_string(&format!("{error:#}"))],
        Event::Help => HELP.lines().map(String::from).collect(),
        Event::Report(report, wdl, castling) => format_report(report, *wdl, *castling),
        Event::GameOver { is_checkmate: mated } => {
            vec![format!("info depth 0 score {} 0", if *mated { "mate" } else { "cp" })]
        }
        &Event::BestMove(best, reply, castling) => vec![match (best, reply) {
            (None, _) => "bestmove 0000".into(),
            (Some(best), None) => format!("bestmove {}", best.to_uci(castling)),
            (Some(best), Some(reply)) => {
                format!("bestmove {} ponder {}", best.to_uci(castling), reply.to_uci(castling))
            }
        }],
        Event::Board(position) => format_board(position),
        Event::Prediction(prediction, unit, castling) => {
            format_prediction(prediction, unit, *castling)
        }
        &Event::Perft(ref counts, castling) => {
            let total: u64 = counts.iter().map(|(_, count)| count).sum();
            let rows = counts.iter().map(|(mv, count)| format!("{}: {count}", mv.to_uci(castling)));
            rows.chain([String::new(), format!("Nodes searched: {total}")]).collect()
        }
    }
}

/// `text` may contain user input, so line breaks and control characters become spaces.
fn format_info_string(text: &str) -> String {
    UciMessage::info_string(
        text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " "),
    )
    .serialize()
}

fn format_report(report: &Report, wdl: Option<Wdl>, castling: CastlingMode) -> Vec<String> {
    vec![match report {
        // As in Lc0, the best comes last, where a terminal shows it.
        Report::MoveStatistics(moves) => {
            return moves
                .iter()
                .rev()
                .map(|numbers| format_move_statistics(numbers, castling))
                .collect();
        }
        Report::Variation(variation) => format_variation(variation, wdl, castling),
        // Cute Chess reads `depth` without `score` as a win, and vampirc-uci misspells
        // `currmovenumber`.
        Report::CurrentMove(mv, number) => {
            format!("info currmove {} currmovenumber {number}", mv.to_uci(castling))
        }
        Report::Notice(text) => format_info_string(text),
        Report::Book(moves) => {
            let entry = |(mv, weight): &(Move, u16)| format!(" {} {weight}", mv.to_uci(castling));
            format_info_string(&format!("book{}", moves.iter().map(entry).collect::<String>()))
        }
        Report::RawScore(mv, score) => {
            format_info_string(&format!("move {} raw {score}", mv.to_uci(castling)))
        }
        Report::Policy(moves) => {
            let mut text = String::from("policy");
            for (mv, probability) in moves {
                // Integers print several times faster than floats, and this line is on every move's
                // path.
                let tenths = (1000.0 * probability).round() as u32;
                let _ = write!(text, " {} {}.{}%", mv.to_uci(castling), tenths / 10, tenths % 10);
            }
            UciMessage::info_string(text).serialize()
        }
    }]
}

fn format_move_statistics(
    &MoveStatistics { mv, policy, visits, mean_value, exploration, network_value }: &MoveStatistics,
    castling: CastlingMode,
) -> String {
    let (name, percent) = (mv.to_uci(castling).to_string(), 100.0 * policy);
    format_info_string(&format!(
        "{name:5} N: {visits:7} (P: {percent:5.2}%) (Q: {mean_value:8.5}) (U: {exploration:7.5}) (V: {network_value:7.4})"
    ))
}

/// vampirc-uci stores a mate distance in eight bits and has no `wdl`, so those attributes are
/// passed as text.
fn format_variation(variation: &Variation, wdl: Option<Wdl>, castling: CastlingMode) -> String {
    let Variation { rank, depth, selective_depth, score, bound, moves, statistics } = variation;
    let text = |name: &str, value: String| Info::Any(name.into(), value);
    let value = match score.to_centipawns() {
        Some(centipawns) => format!("cp {centipawns}"),
        None => format!("mate {}", score.get_mate_moves().unwrap_or_default()),
    };
    let bound = match bound {
        Bound::Exact => "",
        Bound::Lower => " lowerbound",
        Bound::Upper => " upperbound",
    };
    let mut info = vec![
        Info::Depth((*depth).try_into().unwrap_or(u8::MAX)),
        Info::SelDepth((*selective_depth).try_into().unwrap_or(u8::MAX)),
        Info::MultiPv(*rank as u16),
        text("score", value + bound),
    ];
    if let Some(Wdl([wins, draws, losses])) = wdl {
        info.push(text("wdl", format!("{wins} {draws} {losses}")));
    }
    info.extend([
        Info::Nodes(statistics.nodes),
        Info::Nps((statistics.nodes as f64 / statistics.elapsed.as_secs_f64().max(1e-6)) as u64),
    ]);
    info.extend(statistics.hashfull.map(Info::HashFull));
    info.extend(statistics.tablebase_hits.map(Info::TbHits));
    info.extend([
        text("time", statistics.elapsed.as_millis().to_string()),
        text("pv", format_uci_moves(moves, castling)),
    ]);
    UciMessage::Info(info).serialize()
}

fn format_uci_moves(moves: &[Move], castling: CastlingMode) -> String {
    moves.iter().map(|mv| mv.to_uci(castling).to_string()).collect::<Vec<_>>().join(" ")
}

fn format_board(position: &Position) -> Vec<String> {
    let row = |rank: Rank| {
        let pieces = File::ALL.map(|file| {
            position.get_board().piece_at(Square::from_coords(file, rank)).map_or('.', Piece::char)
        });
        format!("{rank} {}", pieces.map(|piece| format!(" {piece}")).concat())
    };
    let footer = [
        "   a b c d e f g h".into(),
        format!("Fen: {}", position.to_fen()),
        format!("Key: {:016X}", position.get_keys().zobrist_key),
    ];
    Rank::ALL.into_iter().rev().map(row).chain(footer).collect()
}

fn format_prediction(prediction: &Prediction, unit: &str, castling: CastlingMode) -> Vec<String> {
    let policy = prediction.compute_policy();
    let mut lines = vec![String::from(if policy.is_some() {
        "move       logit   chance"
    } else {
        "move       score"
    })];
    for (index, (mv, number)) in prediction.list_move_numbers().into_iter().enumerate() {
        let probability =
            policy.as_ref().map_or_default(|policy| format!("{:8.2}%", 100.0 * policy[index].1));
        lines.push(format!("{:6}{number:10.3}{probability}", mv.to_uci(castling).to_string()));
    }
    lines.push(format!("Evaluation: {:.3} ({unit})", prediction.evaluation.get_number()));
    lines
}
