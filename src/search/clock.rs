//! Time management: the soft and hard time limits of a search.
//!
//! The soft limit is checked between iterations or batches, and is scaled by the search's
//! stability. The hard limit is checked during them, and is fixed.

use std::time::Duration;

use shakmaty::Color;

use super::{Control, Limits};
use crate::platform::Instant;

/// The number of remaining moves that is assumed without `movestogo`.
const ASSUMED_MOVES_LEFT: f64 = 22.0;
const INCREMENT_FRACTION: f64 = 0.75;
/// Below this many seconds only part of the increment is spent, which keeps a reserve against
/// scheduling delays.
const LOW_TIME_SECONDS: f64 = 0.25;
/// The hard limit, as a multiple of the move's budget and as a fraction of the remaining time.
const HARD_LIMIT_SCALE: f64 = 4.0;
const HARD_LIMIT_FRACTION: f64 = 0.6;
/// The soft limit as a fraction of the budget, since the last iteration overruns it.
const SOFT_LIMIT_FRACTION: f64 = 0.7;

/// The soft limit's scale for a forced move: enough for a score and a ponder move.
pub const FORCED_MOVE_TIME_SCALE: f64 = 0.05;

/// The time limits of one search.
#[derive(Debug)]
pub struct Clock<'a> {
    control: &'a Control,
    started: Instant,
    soft: Option<Duration>,
    hard: Option<Duration>,
}

impl<'a> Clock<'a> {
    /// Computes the limits for `side_to_move`, and reserves `overhead` for communication latency.
    pub fn new(
        limits: &Limits,
        side_to_move: Color,
        overhead: Duration,
        control: &'a Control,
    ) -> Self {
        let seconds = |milliseconds: i64| milliseconds.max(0) as f64 / 1000.0;
        let usable = |milliseconds| (seconds(milliseconds) - overhead.as_secs_f64()).max(0.0);
        // If `go` gives only the opponent's clock, that clock is used, so that the search ends.
        let remaining = limits.time[side_to_move]
            .or(limits.time[!side_to_move].filter(|_| limits.move_time.is_none()));
        let budget = remaining.map(usable).map(|remaining| {
            let moves = limits.moves_to_go.filter(|&moves| moves > 0).map(|moves| moves as f64);
            let moves =
                moves.map_or(ASSUMED_MOVES_LEFT, |moves| moves.min(1.5 * ASSUMED_MOVES_LEFT) + 0.5);
            let increment =
                seconds(limits.increment[side_to_move]) * (remaining / LOW_TIME_SECONDS).min(1.0);
            let move_budget = remaining / moves + INCREMENT_FRACTION * increment;
            // The increment is added after the move, so the remaining time bounds the hard limit.
            let hard = (HARD_LIMIT_SCALE * move_budget).min(HARD_LIMIT_FRACTION * remaining);
            ((SOFT_LIMIT_FRACTION * move_budget).min(hard), hard)
        });
        // The overhead takes at most half of `movetime`.
        let fixed = limits.move_time.map(|time| usable(time).max(seconds(time) / 2.0));
        let hard = [budget.map(|(_, hard)| hard), fixed].into_iter().flatten().reduce(f64::min);
        let limit = |seconds: Option<f64>| {
            seconds.filter(|_| !limits.infinite).map(Duration::from_secs_f64)
        };
        Self {
            control,
            started: Instant::now(),
            soft: limit(budget.map(|(soft, _)| soft)),
            hard: limit(hard),
        }
    }

    /// The time since the search began.
    pub fn get_elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Returns whether `stop` was received or the hard limit is reached.
    pub fn should_stop(&self) -> bool {
        let own_time = || self.control.get_clock_start_time().map(|from| from.elapsed());
        self.control.is_stopped()
            || self.hard.is_some_and(|hard| own_time().is_some_and(|spent| spent >= hard))
    }

    /// Returns whether the soft limit times `time_scale` is reached. Pondering time counts towards
    /// it.
    pub fn is_soft_limit_reached(&self, time_scale: f64) -> bool {
        let spent = self.control.get_start_time().elapsed().as_secs_f64();
        !self.control.is_pondering()
            && self.soft.is_some_and(|soft| spent >= soft.as_secs_f64() * time_scale)
    }

    /// Returns whether `ponderhit` has come after the soft limit times `time_scale`, so that the
    /// search need not complete its iteration.
    pub fn was_soft_limit_spent_pondering(&self, time_scale: f64) -> bool {
        self.control.get_clock_start_time().zip(self.soft).is_some_and(|(hit_time, soft)| {
            (hit_time - self.control.get_start_time()).as_secs_f64()
                > soft.as_secs_f64() * time_scale
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use shakmaty::ByColor;

    use super::*;
    use crate::game::testing::create_seeded_config;

    proptest! {
        #![proptest_config(create_seeded_config(2000))]

        #[test]
        fn hard_limit_is_within_remaining_time(
            time in prop_oneof![-100..5000i64, any::<i64>()],
            increment in prop_oneof![0..5000i64, any::<i64>()],
            moves_to_go in prop::option::of(0..400u64),
            move_time in prop::option::of(any::<i64>()),
        ) {
            let mut limits = Limits { moves_to_go, move_time, ..Limits::default() };
            (limits.time.black, limits.increment.black) = (Some(time), increment);
            let control = Control::new(false);
            let clock = Clock::new(&limits, Color::Black, Duration::from_millis(10), &control);
            prop_assert!(clock.hard.unwrap().as_millis() <= time.saturating_sub(10).max(0) as u128);
        }
    }

    fn get_limits_in_milliseconds(limits: &Limits) -> [Option<u64>; 2] {
        let control = Control::new(false);
        let clock = Clock::new(limits, Color::White, Duration::from_millis(100), &control);
        [clock.soft, clock.hard]
            .map(|limit| limit.map(|limit| (1e3 * limit.as_secs_f64()).round() as u64))
    }

    #[test]
    fn each_time_control_gives_the_documented_limits() {
        let with_time =
            |white, black| Limits { time: ByColor { white, black }, ..Limits::default() };
        let sudden_death = with_time(Some(22_100), Some(5));
        for (limits, expected) in [
            (sudden_death.clone(), [Some(700), Some(4000)]),
            (with_time(None, Some(22_100)), [Some(700), Some(4000)]),
            (
                Limits { increment: ByColor { white: 4000, black: 0 }, ..sudden_death.clone() },
                [Some(2800), Some(13_200)],
            ),
            (Limits { moves_to_go: Some(5), ..sudden_death.clone() }, [Some(2800), Some(13_200)]),
            (Limits { move_time: Some(1000), ..sudden_death.clone() }, [Some(700), Some(900)]),
            (Limits { move_time: Some(120), ..with_time(None, Some(5)) }, [None, Some(60)]),
            // With 125 ms usable, only half of the increment counts.
            (
                Limits { increment: ByColor { white: 20, black: 0 }, ..with_time(Some(225), None) },
                [Some(9), Some(53)],
            ),
            (Limits { infinite: true, ..sudden_death }, [None, None]),
        ] {
            assert_eq!(get_limits_in_milliseconds(&limits), expected, "{limits:?}");
        }
    }

    #[test]
    fn time_scale_multiplies_the_soft_limit() {
        let (control, limits) = (
            Control::new(false),
            Limits { time: ByColor::new_with(|_| Some(60_000)), ..Limits::default() },
        );
        let clock = Clock::new(&limits, Color::White, Duration::ZERO, &control);
        assert!(clock.is_soft_limit_reached(0.0) && !clock.is_soft_limit_reached(1e12));
    }

    #[test]
    fn stop_ends_an_unlimited_search() {
        let control = Control::new(false);
        let clock = Clock::new(&Limits::default(), Color::White, Duration::ZERO, &control);
        assert!(!clock.should_stop() && !clock.is_soft_limit_reached(0.0));
        control.request_stop();
        assert!(clock.should_stop());
    }

    #[test]
    fn long_game_keeps_a_time_reserve() {
        let (control, mut limits, mut remaining) = (Control::new(false), Limits::default(), 1000);
        limits.increment.white = 10;
        for _ in 0..300 {
            limits.time.white = Some(remaining);
            let clock = Clock::new(&limits, Color::White, Duration::from_millis(20), &control);
            remaining +=
                10 - clock.hard.min(clock.soft.map(|soft| 2 * soft)).unwrap().as_millis() as i64;
        }
        assert!(remaining > 100, "{remaining} ms");
    }

    #[test]
    fn only_time_before_ponderhit_ends_an_iteration_at_the_soft_limit() {
        let limits = Limits { time: ByColor::new_with(|_| Some(60_000)), ..Limits::default() };
        for is_pondering in [false, true] {
            let control = Control::new(is_pondering);
            let clock = Clock::new(&limits, Color::White, Duration::ZERO, &control);
            crate::platform::threads::sleep(Duration::from_millis(1));
            assert!(!clock.was_soft_limit_spent_pondering(0.0));
            control.signal_ponder_hit();
            assert_eq!(clock.was_soft_limit_spent_pondering(0.0), is_pondering);
            assert!(!clock.was_soft_limit_spent_pondering(1e12));
        }
    }

    #[test]
    fn time_limits_apply_only_after_ponderhit() {
        let control = Control::new(true);
        let limits = Limits { time: ByColor::new_with(|_| Some(1)), ..Limits::default() };
        let clock = Clock::new(&limits, Color::White, Duration::from_millis(10), &control);
        assert!(!clock.should_stop() && !clock.is_soft_limit_reached(1.0));
        control.signal_ponder_hit();
        assert!(clock.should_stop() && clock.is_soft_limit_reached(1.0));
    }
}
