//! The option table: each option's name, type and field in `Settings`.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use strum::VariantArray;
use vampirc_uci::{Serializable, UciOptionConfig};

use crate::engine::{ELO_RANGE, MAX_SKILL_LEVEL, Settings};
use crate::formats::truncate_for_message;
use crate::network::NetworkKind;

enum Field {
    Check(fn(&mut Settings) -> &mut bool),
    Spin(fn(&mut Settings) -> &mut usize, RangeInclusive<usize>),
    /// A spin in hundredths. A value with a decimal point is in units, as Lc0 takes it.
    Hundredths(fn(&mut Settings) -> &mut usize, RangeInclusive<usize>),
    Milliseconds(fn(&mut Settings) -> &mut Duration, RangeInclusive<usize>),
    Path(fn(&mut Settings) -> &mut Option<PathBuf>),
    Text(fn(&mut Settings) -> &mut String),
    Network,
    ClearHash,
}

const OPTIONS: [(&str, Field); 29] = [
    ("Network", Field::Network),
    ("Search", Field::Check(|settings| &mut settings.search)),
    ("ModelPath", Field::Path(|settings| &mut settings.model_path)),
    ("LegacyTurn", Field::Check(|settings| &mut settings.legacy_turn)),
    ("Threads", Field::Spin(|settings| &mut settings.thread_count, 1..=512)),
    ("Hash", Field::Spin(|settings| &mut settings.hash_megabytes, 1..=1 << 20)),
    ("Clear Hash", Field::ClearHash),
    ("MultiPV", Field::Spin(|settings| &mut settings.line_count, 1..=500)),
    ("Ponder", Field::Check(|settings| &mut settings.ponder)),
    ("Move Overhead", Field::Milliseconds(|settings| &mut settings.move_overhead, 0..=10_000)),
    ("UCI_Chess960", Field::Check(|settings| &mut settings.chess960)),
    ("UCI_AnalyseMode", Field::Check(|settings| &mut settings.analyse_mode)),
    ("UCI_ShowWDL", Field::Check(|settings| &mut settings.show_wdl)),
    ("UCI_LimitStrength", Field::Check(|settings| &mut settings.limit_strength)),
    ("UCI_Elo", Field::Spin(|settings| &mut settings.elo, ELO_RANGE)),
    ("Skill Level", Field::Spin(|settings| &mut settings.skill_level, 0..=MAX_SKILL_LEVEL)),
    ("UCI_Opponent", Field::Text(|settings| &mut settings.opponent)),
    ("MatchOpponent", Field::Check(|settings| &mut settings.match_opponent)),
    ("HumanTiming", Field::Check(|settings| &mut settings.human_timing)),
    ("HumanModelPath", Field::Path(|settings| &mut settings.human_model_path)),
    ("Temperature", Field::Hundredths(|settings| &mut settings.temperature, 0..=100_000)),
    ("Seed", Field::Spin(|settings| &mut settings.seed, 0..=i32::MAX as usize)),
    ("SyzygyPath", Field::Path(|settings| &mut settings.syzygy_path)),
    ("SyzygyProbeLimit", Field::Spin(|settings| &mut settings.syzygy_probe_limit, 0..=7)),
    ("SyzygyProbeDepth", Field::Spin(|settings| &mut settings.syzygy_probe_depth, 1..=100)),
    ("OwnBook", Field::Check(|settings| &mut settings.own_book)),
    ("BookFile", Field::Path(|settings| &mut settings.book_file)),
    ("VerboseMoveStats", Field::Check(|settings| &mut settings.move_statistics)),
    ("Debug Log File", Field::Path(|settings| &mut settings.log_file)),
];

/// The engine action that setting an option requires.
#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Configure,
    ClearSearchState,
}

fn create_spin_option(name: &str, default: i64, (min, max): (i64, i64)) -> UciOptionConfig {
    UciOptionConfig::Spin {
        name: name.into(),
        default: Some(default),
        min: Some(min),
        max: Some(max),
    }
}

/// The `option` lines that answer `uci`.
pub fn format_option_lines() -> Vec<String> {
    let defaults = &mut Settings::default();
    let ends = |range: RangeInclusive<usize>| (*range.start() as i64, *range.end() as i64);
    let options = OPTIONS.into_iter().map(|(name, field)| match field {
        Field::Check(field) => {
            UciOptionConfig::Check { name: name.into(), default: Some(*field(defaults)) }
        }
        Field::Spin(field, range) | Field::Hundredths(field, range) => {
            create_spin_option(name, *field(defaults) as i64, ends(range))
        }
        Field::Milliseconds(field, range) => {
            create_spin_option(name, field(defaults).as_millis() as i64, ends(range))
        }
        Field::Path(_) | Field::Text(_) => {
            UciOptionConfig::String { name: name.into(), default: Some("<empty>".into()) }
        }
        Field::ClearHash => UciOptionConfig::Button { name: name.into() },
        Field::Network => {
            let var = NetworkKind::VARIANTS.iter().map(NetworkKind::to_string).collect();
            UciOptionConfig::Combo {
                name: name.into(),
                default: Some(defaults.network.to_string()),
                var,
            }
        }
    });
    #[cfg(feature = "tune")]
    let options = options.chain(iter_tunables().map(|tunable| {
        create_spin_option(
            tunable.name,
            tunable.default.into(),
            ((*tunable.range.start()).into(), (*tunable.range.end()).into()),
        )
    }));
    options.map(|option| option.serialize()).collect()
}

/// Sets an option. A bad value leaves the settings as they were.
pub fn set_option(settings: &mut Settings, name: &str, value: &str) -> Result<Effect> {
    #[cfg(feature = "tune")]
    if let Some(tunable) = iter_tunables().find(|tunable| tunable.name == name) {
        let value = parse_number(value, tunable.range.clone())
            .with_context(|| format!("{name} is unchanged"))?;
        tunable.value.store(value, std::sync::atomic::Ordering::Relaxed);
        return Ok(Effect::ClearSearchState);
    }
    let option = OPTIONS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let (name, field) =
        option.with_context(|| format!("there is no option `{}`", truncate_for_message(name)))?;
    let assign = || {
        match field {
            Field::ClearHash => return Ok(Effect::ClearSearchState),
            Field::Check(field) => *field(settings) = parse_bool(value)?,
            Field::Spin(field, range) => *field(settings) = parse_number(value, range)?,
            Field::Hundredths(field, range) => {
                let units = value.parse::<f64>().ok().filter(|_| value.contains('.'));
                let hundredths =
                    units.map_or(value.into(), |units| format!("{:.0}", 100.0 * units));
                *field(settings) = parse_number(&hundredths, range)?;
            }
            Field::Milliseconds(field, range) => {
                *field(settings) = Duration::from_millis(parse_number(value, range)? as u64)
            }
            Field::Path(field) => *field(settings) = parse_path(value),
            Field::Text(field) => *field(settings) = value.into(),
            Field::Network => settings.network = value.parse()?,
        }
        anyhow::Ok(Effect::Configure)
    };
    assign().with_context(|| format!("{name} is unchanged"))
}

fn parse_bool(value: &str) -> Result<bool> {
    match value.to_ascii_lowercase().parse() {
        Ok(flag) => Ok(flag),
        Err(_) => bail!("`{}` is not true or false", truncate_for_message(value)),
    }
}

fn parse_number<T: std::str::FromStr + PartialOrd + std::fmt::Display>(
    value: &str,
    range: RangeInclusive<T>,
) -> Result<T> {
    let number = value.parse().ok().filter(|number| range.contains(number));
    number.with_context(|| {
        format!(
            "`{}` is not a whole number from {} to {}",
            truncate_for_message(value),
            range.start(),
            range.end()
        )
    })
}

/// Windows's "Copy as path" puts quotes around what it copies.
fn parse_path(value: &str) -> Option<PathBuf> {
    let unquoted =
        value.strip_prefix('"').and_then(|value| value.strip_suffix('"')).unwrap_or(value);
    (!unquoted.is_empty()).then(|| unquoted.into())
}

#[cfg(feature = "tune")]
fn iter_tunables() -> impl Iterator<Item = &'static crate::search::Tunable> {
    crate::search::ALPHA_BETA_TUNABLES.iter().chain(&crate::search::PUCT_TUNABLES)
}
