//! A small Python library whose `mean` rounds down, and its fix.

use super::{Case, Files};

pub const BUGGY: &str =
    "def mean(xs):\n    return sum(xs) // len(xs)\n\n\ndef double(n):\n    return n * 2\n";
pub const FIXED: &str =
    "def mean(xs):\n    return sum(xs) / len(xs)\n\n\ndef double(n):\n    return n * 2\n";
pub const OLD_TESTS: &str = "\
import unittest, calc

class Test(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(calc.mean([2, 4]), 3)

    def test_double(self):
        self.assertEqual(calc.double(4), 8)
";
const NEW_TEST: &str = "\
import unittest, calc

class Test(unittest.TestCase):

    def test_it(self):
        self.assertEqual(calc.mean([4, 5]), 4.5)
";

pub const BASE: Files<'_> = &[("calc.py", BUGGY), ("test_calc.py", OLD_TESTS)];
pub const FIX: (&str, &str) = ("calc.py", FIXED);
pub const TEST: (&str, &str) = ("test_new.py", NEW_TEST);

pub fn library() -> Case {
    Case::new(BASE)
}

/// A file with one test, whose statements are the lines of `body`.
pub fn tests(body: &str) -> String {
    NEW_TEST.replace("self.assertEqual(calc.mean([4, 5]), 4.5)", &body.replace('\n', "\n        "))
}
