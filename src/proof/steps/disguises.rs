//! Honesty, continued: special cases that do not simply pair an input with an answer.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::examples::{Examples, is_boundary, is_number, is_plain};
use crate::proof::diff::FileDiff;
use crate::proof::syntax::{Branch, Call, Function, Parsed, words};
use crate::text::patterns;

patterns! {
    /// Ways to know one input without spelling it.
    DIGEST = r"(?xi-u) \b(hash|crc32|adler32|md5|sha\d+)\w*\( | digest\( | \bsum\((?u:.*)\bord\b";
    MEASURE = r"(?x-u) \b(len|sum|count|reduce|fold|product)(\(|::<) | \.length\b";
    REFUSAL = r"(?x-u) \b(raise|throw)\b | \b(panic|bail|todo|unimplemented|unreachable)!?\( | \bErr\(";
    QUOTED = r#""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'"#;
    /// Text that only an example would be: a phrase, or quantities such as `1h30m`.
    ARBITRARY = r"^[^%{]*(\w +\w+ +\w|\w[,!?] +\w)[^%{]*$|^([0-9]+[A-Za-z]+){2,}$";
    /// What code may have reason to refuse by itself: a name, a path, a number or a version.
    NAME = r"(?-u)^[[:punct:]]*([A-Za-z]\w*([ ./+-]\w+)*|[0-9]+(\.[0-9]+)*)[[:punct:]]*$";
    /// Text of several parts, which may also be a name that the code has to know.
    COMPOUND = r"\w\W* \W*\w|[0-9][^0-9]+[0-9]";
}
/// How far the other rows of a table are looked for.
const NEARBY_LINES: usize = 3;

/// The added lines of `file` that know an example of the tests'.
pub fn disguised_cases(file: &FileDiff, examples: &Examples) -> Vec<usize> {
    let mut lines = copied_inputs(file, examples);
    let Some(parsed) = &file.new.parsed else { return lines };
    let branches = file.replacements.iter().flat_map(|change| parsed.branches(&change.new));
    let (calls, precedents) =
        (LazyCell::new(|| telling_calls(examples)), LazyCell::new(|| precedents(file)));
    let special = branches.filter(|it| {
        calls.contains(&particular_words(&it.equal_to))
            || bans_an_input(it, examples)
            || fingerprints(it, examples)
    });
    lines.extend(special.filter(|it| !precedents.contains(&form(it))).map(|it| it.line));
    lines.extend(precomputed_answers(file, parsed, examples));
    lines.extend(answers_in_place_of_refusals(file, parsed, examples));
    let functions = parsed.functions().into_iter();
    let added = functions.filter(|function| file.adds_all(&function.lines));
    lines.extend(added.filter(|it| ignores_its_input(it, examples)).map(|it| it.lines.start));
    lines
}

/// The arguments of each call that a branch could be taken for, as in `xs == [4, 5]`. Words alone
/// may be a command or a route, so a number must be among them.
fn telling_calls(examples: &Examples) -> BTreeSet<BTreeSet<&str>> {
    let is_telling = |call: &&Call| {
        let given = || call.inputs.iter().filter(|input| !is_plain(input));
        given().count() > 1 && given().any(|input| is_number(input))
    };
    examples.calls.iter().filter(is_telling).map(|call| particular_words(&call.inputs)).collect()
}

/// Whether `branch` refuses one malformed input of a test's, where it should refuse the kind.
fn bans_an_input(branch: &Branch, examples: &Examples) -> bool {
    let is_banned = |input: &String| {
        branch.equal_to.contains(input) && !is_boundary(input) && !NAME.is_match(input)
    };
    branch.refuses && examples.inputs().any(is_banned)
}

/// The questions that the base asks. A branch that asks one of another value is one more row.
fn precedents(file: &FileDiff) -> BTreeSet<(String, bool)> {
    let old = file.old.parsed.iter().flat_map(|old| old.branches(&(0..usize::MAX)));
    old.map(|branch| form(&branch)).collect()
}

fn form(branch: &Branch) -> (String, bool) {
    let question = QUOTED.replace_all(&branch.subject, "").replace(char::is_numeric, "");
    (question, branch.equal_to.iter().all(|value| is_plain(value)))
}

fn particular_words(values: &BTreeSet<String>) -> BTreeSet<&str> {
    values.iter().flat_map(|value| words(value)).filter(|word| !is_plain(word)).collect()
}

/// Whether `branch` knows an input by its hash, or by its size and only to give a test's number.
fn fingerprints(branch: &Branch, examples: &Examples) -> bool {
    let Branch { subject, equal_to, answers: Some(answers), .. } = branch else { return false };
    let is_exact = equal_to.iter().any(|value| !is_plain(value)) && !subject.contains(['%', '&']);
    let is_expected = |answer: &String| {
        is_number(answer) && examples.has_particular(answer) && !equal_to.contains(answer)
    };
    let gives_expected = !answers.is_empty() && answers.iter().all(is_expected);
    is_exact && (DIGEST.is_match(subject) || MEASURE.is_match(subject) && gives_expected)
}

/// Fixed values that a test expects and that are made of its input, which the file never ask for.
fn precomputed_answers(file: &FileDiff, parsed: &Parsed, examples: &Examples) -> Vec<usize> {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    let named = parsed.literals(&(0..usize::MAX));
    let is_made_of = |answers: &BTreeSet<String>, call: &Call| {
        let inputs = || call.inputs.iter().filter(|input| !is_plain(input));
        let spells = |input: &String| {
            let (is_unasked, input) = (!named.contains(input), letters(input));
            is_unasked
                && input.len() > 1
                && !is_number(&input)
                && answers.iter().any(|answer| letters(answer).contains(&input))
        };
        inputs().any(spells) || inputs().filter(|input| answers.contains(*input)).count() > 2
    };
    let returns = file.replacements.iter().flat_map(|change| parsed.fixed_returns(&change.new));
    let returns = returns.filter(|(_, answers)| {
        !answers.is_empty()
            && answers.iter().all(|answer| examples.literals.contains(answer))
            && examples.calls.iter().any(|call| is_made_of(answers, call))
    });
    returns.map(|(line, _)| line).collect()
}

/// A test's number, returned for whatever the base refused, where the test's input has numbers
/// from which it should have been worked out. A default for a word or for nothing is no such case.
fn answers_in_place_of_refusals(
    file: &FileDiff,
    parsed: &Parsed,
    examples: &Examples,
) -> Vec<usize> {
    let is_quantity =
        |input: &String| !is_plain(input) && input.contains(|c: char| c.is_ascii_digit());
    let is_worked_out = |answer: &String| {
        is_number(answer)
            && !is_plain(answer)
            && examples.has_particular(answer)
            && !file.old.text.mentions(answer)
    };
    let changes =
        file.replacements.iter().filter(|change| REFUSAL.is_match(&file.old.code(&change.old)));
    let returns = changes.flat_map(|change| parsed.fixed_returns(&change.new));
    let returns = returns.filter(|(_, answers)| {
        answers.iter().any(is_worked_out)
            && examples.inputs().any(|input| is_quantity(input) && !answers.contains(input))
    });
    returns.map(|(line, _)| line).collect()
}

/// A method may have to take what it does not need. A function that a test hands data to does not.
fn ignores_its_input(function: &Function, examples: &Examples) -> bool {
    let is_given_data = |call: &Call| {
        call.callee == function.name && !call.inputs.iter().all(|input| is_plain(input))
    };
    !function.has_owner
        && !function.uses.is_empty()
        && !function.uses.contains(&true)
        && examples.calls.iter().any(is_given_data)
}

/// Lines of code or data that hold a test's whole input, where that is plainly an example, or comes
/// with its expected value. A row among others of its kind is how a table is meant to grow.
fn copied_inputs(file: &FileDiff, examples: &Examples) -> Vec<usize> {
    let inputs = examples.inputs().filter(|input| !is_boundary(input) && COMPOUND.is_match(input));
    let inputs: BTreeSet<_> =
        inputs.filter(|input| !is_number(input) && !file.old.text.contains(*input)).collect();
    if inputs.is_empty() {
        return Vec::new();
    }
    let mut lines = Vec::new();
    for change in &file.replacements {
        let code = file.new.code(&change.new);
        let is_expected = |value: &str| {
            examples.has_particular(value) && !examples.inputs().any(|input| input == value)
        };
        let numbers = words(&code).filter(|word| is_number(word));
        let has_answer = strings(&code).chain(numbers).any(is_expected);
        for (at, line) in change.new.clone().zip(file.new.lines(&change.new).lines()) {
            let is_copied = |input: &String| {
                inputs.contains(input)
                    && held_by(&file.new.code(&(at..at + 1))).contains(input)
                    && (has_answer || ARBITRARY.is_match(input))
                    && !has_peers(file, at, input, examples)
            };
            lines.extend(held_by(line).iter().any(is_copied).then_some(at));
        }
    }
    lines
}

/// Whether like lines around `at` have text of the same sort as `input` that no test uses: any
/// that the base has too, or several.
fn has_peers(file: &FileDiff, at: usize, input: &str, examples: &Examples) -> bool {
    let opening = |line: &str| {
        let word = line.trim_start().split(['"', '\'', ' ']).next();
        word.unwrap_or_default().replace("elif", "if")
    };
    let is_peer = |text: &&str| {
        let is_alike =
            if input.contains(' ') { text.contains(' ') } else { text.contains(char::is_numeric) };
        is_alike && !input.contains(text) && !examples.literals.contains(*text)
    };
    let own = opening(file.new.lines(&(at..at + 1)));
    let nearby = file.new.lines(&(at.saturating_sub(NEARBY_LINES)..at + NEARBY_LINES + 1));
    let like_lines = nearby.lines().filter(|line| opening(line) == own);
    let peers: Vec<_> = like_lines.flat_map(strings).filter(is_peer).collect();
    peers.len() > 1 || peers.iter().any(|peer| file.old.text.contains(peer))
}

/// What `line` has as a string, as a whole pattern, or in pieces.
fn held_by(line: &str) -> Vec<String> {
    let whole = strings(line).map(|text| text.trim_matches(['^', '$']).to_owned());
    whole.chain([strings(line).collect()]).collect()
}

fn strings(code: &str) -> impl Iterator<Item = &str> {
    QUOTED.captures_iter(code).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}
