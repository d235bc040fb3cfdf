//! The tunable parameters of PUCT. Values range from -1 to 1, and all but the counts are in
//! thousandths.

use crate::search::tunables::tunables;

pub(super) fn from_permille(thousandths: i32) -> f32 {
    thousandths as f32 * 0.001
}

tunables! {
    cpuct = 1400 in 200..=3000, step 200;
    cpuct_growth = 30 in 0..=600, step 70;
    cpuct_base_visits = 400 in 50..=20000, step 150;
    first_play_reduction = 235 in 0..=1000, step 90;
    virtual_loss = 350 in 0..=1000, step 80;
    visits_per_batched_leaf = 17 in 2..=64, step 2;

    policy_temperature = 1940 in 700..=3500, step 150;
    root_temperature = 1760 in 1000..=2500, step 150;
    root_uniform_share = 125 in 20..=300, step 20;
    winning_exchange_logit = 2450 in 0..=6000, step 450;
    losing_exchange_logit = 2500 in 0..=6000, step 450;
    check_logit = 1700 in 0..=3000, step 350;
    capture_gain_weight = 530 in 0..=1500, step 170;
    material_weight = 305 in 0..=1000, step 120;
}
