//! Checking option values against a teacher's declarations.

use anyhow::{Context, Result, ensure};

/// The name and the rest of an `option name NAME type …` line.
pub type Declaration<'a> = (&'a str, &'a str);

pub fn find_declaration<'a>(
    declarations: &[Declaration<'a>],
    name: &str,
) -> Option<Declaration<'a>> {
    declarations.iter().copied().find(|declaration| declaration.0.eq_ignore_ascii_case(name.trim()))
}

/// Returns an error for a value that the teacher would ignore, since UCI has no error response.
pub fn check_option_value((name, definition): Declaration, value: &str) -> Result<()> {
    let value = value.trim().to_lowercase();
    let get_bound = |key| {
        definition.split_whitespace().skip_while(|&word| word != key).nth(1)?.parse::<i64>().ok()
    };
    let is_valid = match definition.split_whitespace().next().context("the option has no type")? {
        "check" => value == "true" || value == "false",
        "spin" => value.parse().is_ok_and(|number| {
            (get_bound("min").unwrap_or(i64::MIN)..=get_bound("max").unwrap_or(i64::MAX))
                .contains(&number)
        }),
        "combo" => {
            definition.split(" var ").skip(1).any(|choice| choice.trim().to_lowercase() == value)
        }
        _ => true,
    };
    ensure!(
        is_valid,
        "the teacher's option `{name}` does not accept `{value}`: it has type {definition}"
    );
    Ok(())
}
