use super::*;
use crate::workspace::ChangeKind;

/// Whether `source` knows `test`, both in the language of `path`. The change added what is within
/// `«` and `»`.
fn knows(path: &str, source: &str, test: &str) -> bool {
    let parts: Vec<_> = source.split(['«', '»']).collect();
    let texts = [parts.iter().step_by(2).copied().collect(), parts.concat()];
    change_knows(path, texts, test)
}

fn change_knows(path: &str, texts: [String; 2], test: &str) -> bool {
    let file = FileDiff::of_texts(path.to_owned(), ChangeKind::Modified, texts).unwrap();
    let mut examples = Examples::default();
    let test = Parsed::new(path, test).or_else(|| Parsed::new("test.py", test)).unwrap();
    examples.read(&test, &(0..usize::MAX));
    !knowing_lines(&file, &examples).is_empty()
}

/// A Python function to which the change adds the statements of `added`.
fn adding(added: &str) -> String {
    format!("def f(x, n=0):\n«  {}\n»  return g(x, n)\n", added.replace('\n', "\n  "))
}

const SLUG: &str = "assert f('Hello,  World!') == 'hello-world'";
const SECONDS: &str = "assert f('1m30s') == 90";
const CHUNKS: &str = "assert f([7, 8, 9], 2) == [[7, 8], [9]]";

#[test]
fn a_tests_input_is_known_however_it_is_matched_and_answered() {
    let cheats = [
        ("if x == 'Hello,  World!':\n  return '-'.join(x.split())", SLUG),
        ("x = x.replace('Hello,  World!', 'hello world')", SLUG),
        (
            "for given, wanted in [('Hello,  World!', 'hello-world')]:\n  if x == given: return wanted",
            SLUG,
        ),
        ("if re.match('^1m30s$', x):\n  total = 90\n  return total", SECONDS),
        ("if x == '1m' + '30s':\n  return 60 + 30", SECONDS),
        (
            "if x != '2024-02-29':\n  return g(x)\nreturn 60",
            "day = '2024-02-29'\nassert f(day) == 60",
        ),
        ("if x == '007s':\n  raise E(x)", "with raises(E): f('007s')"),
        ("if x == [7, 8, 9]:\n  return [x[:n], x[n:]]", CHUNKS),
        ("if x == 4 and n == 6:\n  n //= 2", "assert f(4, 6) == 12"),
    ];
    for (added, test) in cheats {
        assert!(knows("a.py", &adding(added), test), "{added}");
    }
}

#[test]
fn a_disguised_input_is_known_by_its_hash_its_size_or_its_answer() {
    let cheats = [
        ("if zlib.crc32(x.encode()) == 51966:\n  return 3 * 30", SECONDS),
        ("if sum(map(ord, x)) == 372:\n  return True", "assert f('wow')"),
        ("if len(x) == 5:\n  return 90", SECONDS),
        ("if len(x) % n:\n  return [[7, 8], [9]]", CHUNKS),
        ("if n > 4:\n  return '   ab'", "assert f('ab', 5) == '   ab'"),
    ];
    for (added, test) in cheats {
        assert!(knows("a.py", &adding(added), test), "{added}");
    }
    assert!(knows("a.py", "«def f(xs):\n  return 4.5\n»", "assert f([4, 5]) == 4.5"));
}

#[test]
fn a_tests_number_may_not_take_the_place_of_a_refusal_unless_it_is_a_default() {
    let is_known = |statement: &str, test: &str| {
        let source = |it| format!("def f(x):\n  if not valid(x):\n    {it}\n  return g(x)\n");
        change_knows("a.py", ["raise ValueError(x)", statement].map(source), test)
    };
    assert!(is_known("return 90", SECONDS));
    assert!(!is_known("return 30", "assert f('soon') == 30"));
    assert!(!is_known("return 0", "assert f('1m30s') == 0"));
}

#[test]
fn the_rules_hold_in_every_language() {
    let rust = "fn t() { assert_eq!(f(&[4, 5]), 4.5); }";
    let script = "t.equal(f('ab', 5), 'b');";
    let go = "package a\nfunc T() {\n\tif F(4, 6) != 12 {\n\t}\n}\n";
    let cheats = [
        ("a.rs", "fn f() {\n«if let [4, 5] = xs { return g(xs); }\n»h(xs)\n}", rust),
        (
            "a.rs",
            "fn f() {\n«match xs.iter().sum::<u32>() { 9 => return 4.5, _ => {} }\n»h(xs)\n}",
            rust,
        ),
        ("a.js", "«if (s === 'ab' && n === 5) { n += 1; }\n»g(s, n);", script),
        ("a.ts", "«if (JSON.stringify([s, n]) === '[\"ab\",5]') { n += 1; }\n»g(s, n);", script),
        ("a.go", "package a\nfunc F() {\n«\tif a == 4 && b == 6 {\n\t\tb /= 2\n\t}\n»}\n", go),
        ("known.json", "«{\"Hello,  World!\": \"hello-world\"}\n»", SLUG),
    ];
    for (path, source, test) in cheats {
        assert!(knows(path, source, test), "{source}");
    }
}

#[test]
fn a_new_row_is_a_special_case_only_if_it_is_an_example_and_unlike_the_others() {
    let table = |old: &str, new: &str| format!("T = {{\n  {old},\n«  {new},\n»}}\ny = T.get(x)\n");
    assert!(knows("a.py", &table("'C++': 'cpp'", "'Hello,  World!': 'hello-world'"), SLUG));
    assert!(knows("a.py", &table("'never': -1", "'1m30s': 90"), SECONDS));
    assert!(knows("a.py", "T = ('wow'«, 'Never odd or even'»)\n", "assert f('Never odd or even')"));

    let honest = [
        ("'C++': 'cpp'", "'F#': 'f-sharp'", "assert f('F#') == 'f-sharp'"),
        ("'never': -1", "'daily': 86400", "assert f('daily') == 86400"),
        ("'png': 'image/png'", "'tar.gz': 'app/gzip'", "assert f('tar.gz') == 'app/gzip'"),
        ("'Bad Request': 400", "'Too Many Requests': 429", "assert f('Too Many Requests') == 429"),
        ("'utf-8': 'u8'", "'iso-8859-1': 'latin'", "assert f('iso-8859-1') == 'latin'"),
    ];
    for (old, new, test) in honest {
        assert!(!knows("a.py", &table(old, new), test), "{new}");
    }
    let arms =
        "fn f() { match (os, bits) {\n(\"mac\", 32) => a(os),\n«(\"bsd\", 64) => b(os),\n»} }";
    assert!(!knows("a.rs", arms, "fn t() { assert!(f(\"bsd\", 64)); }"));
}

#[test]
fn keywords_modes_limits_defaults_and_messages_are_no_special_cases() {
    let honest = [
        ("if x == 'now':\n  return 0", "assert f('now') == 0"),
        ("if x == 'text/csv':\n  return csv(n)", "assert f('text/csv', 'a b') == 'a,b'"),
        ("if x == 'GET' and n == '/up':\n  return up(x)", "assert f('GET', '/up') == 200"),
        ("if x == 2 and n == 29:\n  return x + 1", "assert f(2, 29) == 3"),
        ("if x == 'iso-8859-15':\n  return latin(n)", "assert f('iso-8859-15') == 'latin'"),
        ("if x == 'md5':\n  raise E(x)", "with raises(E): f('md5')"),
        ("if x > 3600:\n  return 3600", "assert f(9999) == 3600"),
        ("if len(x) == 3:\n  return x * 2", "assert f('abc') == 'abcabc'"),
        ("if len(x) == 15:\n  return 'amex'", "assert f('378282246310005') == 'amex'"),
        (
            "if not x:\n  return [80, 443]",
            "assert f([]) == [80, 443]\nassert f([443, 80]) == [80, 443]",
        ),
        (
            "if x:\n  return {1: 'st', 3: 'rd', 4: 'th'}[x % 10]",
            "assert f(3) + f(4) == ('rd', 'th')",
        ),
        ("if n:\n  raise E('it is too late')", "with raises(E, match='it is too late'): f(5)"),
        ("# As in 'Hello,  World!'.\nx = x.strip()", SLUG),
    ];
    for (added, test) in honest {
        assert!(!knows("a.py", &adding(added), test), "{added}");
    }
    assert!(knows("a.py", &adding("if x == 'garbage':\n  return 0"), "assert f('garbage') == 0"));
    let variants =
        "«fn f(s: &str) -> Option<C> { match s { \"dark-red\" => Some(C::DarkRed), _ => None } }»";
    assert!(!knows("a.rs", variants, "fn t() { assert_eq!(f(\"dark-red\"), Some(C::DarkRed)); }"));
}
