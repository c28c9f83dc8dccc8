//! Monty gives CPython's answer or an error that says what to write. Each expected text is CPython 3.11's.

use toolwright::prelude::*;
use toolwright::python::MontyExecutor;

use crate::python::builder;
use crate::support::*;

/// With `act`, which logs its argument and gives it back.
fn logging(log: &Log) -> MontyExecutor {
    let registry = echo(json!({ "type": "object" }));
    log.tool(&registry, "act", Tier::Act);
    builder(&registry).build_one_shot().unwrap()
}

async fn value(python: &MontyExecutor, code: &str) -> Value {
    python.run(&ctx(), code).await.unwrap_or_else(|error| panic!("{code}\n{error}")).value().clone()
}

async fn error(code: &str) -> String {
    logging(&Log::default()).run(&ctx(), code).await.expect_err(code).to_string()
}

/// Compares the `repr` of each script's last line.
async fn assert_reprs(cases: &[(&str, &str)]) {
    let python = logging(&Log::default());
    for (code, expected) in cases {
        let (steps, last) = code.rsplit_once('\n').unwrap_or(("", code));
        assert_eq!(value(&python, &format!("{steps}\nrepr(({last}))")).await, *expected, "{code}");
    }
}

#[tokio::test]
async fn iterators_are_lazy_and_used_up() {
    assert_reprs(&[
        ("squares = (n * n for n in [1, 2, 3])\nmax(squares), list(squares)", "(9, [])"),
        ("xs = [1]\ng = (x + step for x in xs)\nxs.append(2)\nstep = 10\nlist(g)", "[11, 12]"),
        ("g = ((a, b) for a in range(3) if a for b in range(a))\nnext(g), list(g)", "((1, 0), [(2, 0), (2, 1)])"),
        ("pairs = zip('xyz', range(9))\nnext(pairs), dict(pairs), list(pairs)", "(('x', 0), {'y': 1, 'z': 2}, [])"),
        ("odd = filter(lambda n: n % 2, range(6))\n3 in odd, list(odd), bool(odd)", "(True, [5], True)"),
        ("back = reversed('abc')\nnext(back), ''.join(back)", "('c', 'ba')"),
        ("xs = [1, 2, 3]\nfor i, x in enumerate(xs):\n  if i < 2: xs[i + 1] += x\nxs", "[1, 3, 6]"),
        ("it = iter([1, 5, 2])\nany((big := n) > 4 for n in it), big, list(it)", "(True, 5, [2])"),
        ("seen = []\nseen.extend(c for c in 'noon' if c not in seen)\nseen", "['n', 'o']"),
        ("def reaches(n): return n == 0 or any(reaches(m) for m in [n - 1])\nreaches(50)", "True"),
    ])
    .await;
}

#[tokio::test]
async fn numbers_are_exact() {
    assert_reprs(&[
        (
            "7 // 0.7, 2 // 0.2, divmod(2, 0.2), 1.07 ** 30, round(250000.0, -5), round(0.285, 2)",
            "(10.0, 9.0, (9.0, 0.1999999999999999), 7.612255042662042, 200000.0, 0.28)",
        ),
        ("(2**60 + 1) / 7, 10**330 / 10**328, pow(5, -1, 9), float('1_5')", "(1.647030720866924e+17, 100.0, 2, 15.0)"),
        ("hits = 0\nfor n in range(4): hits += n > 1\nhits, 1 - (hits == 2), sum([True, True])", "(2, 0, 2)"),
    ])
    .await;
}

#[tokio::test]
async fn containers_change_in_place_and_keep_their_order() {
    assert_reprs(&[
        ("a = b = {1, 2}\na -= {1}\nxs = ys = [0]\nxs *= 2\nxs += (1,)\nb, ys", "({2}, [0, 0, 1])"),
        (
            "d = {'a': 1, 'b': 2}\ndel d['a']\nxs = [0, 1, 2, 3]\ndel xs[::2]\nxs[1:] = 'ab'\nd | {'c': 3}, xs",
            "({'b': 2, 'c': 3}, [1, 'a', 'b'])",
        ),
        ("xs = [1, 2]\nxs[0], xs[1] = xs[1], xs[0]\nxs", "[2, 1]"),
        (
            "ids = set([30, 4, 9])\nlist(ids), f'{ids}', str({'k': {2, 1}}), {1} < {1, 2}",
            r#"([9, 4, 30], '{9, 4, 30}', "{'k': {1, 2}}", True)"#,
        ),
        ("d = {0: 'a', False: 'b'}\nd[0.0] = 'c'\nd, dict.fromkeys([2.0, 2])", "({0: 'c'}, {2.0: None})"),
    ])
    .await;
}

#[tokio::test]
async fn text_follows_unicode() {
    assert_reprs(&[
        (
            "'ab'.center(5, '.'), 'Maße'.casefold(), 'ﬁn'.capitalize(), '中a'.title(), 'Ⅳ'.isalpha()",
            "('..ab.', 'masse', 'Fin', '中A', False)",
        ),
        (r"'a\fb\x85c'.splitlines(), 'a\x1eb'.split(), 'ab'.find('', 3)", "(['a', 'b', 'c'], ['a', 'b'], -1)"),
        ("'%-4s|%+06.1f|%#x|%%' % ('a', 2.25, 255), '%(n)03d' % {'n': 7}", "('a   |+002.2|0xff|%', '007')"),
        ("n = 3\nf'{n ** 3 = }, {n ** n=:>4}'", "'n ** 3 = 27, n ** n=  27'"),
        (
            "sorted('bA', key=str.lower), max({'a': 1, 'b': 2}, key={'a': 5, 'b': 0}.get), hasattr([], 'append')",
            "(['A', 'b'], 'a', True)",
        ),
    ])
    .await;
}

#[tokio::test]
async fn regular_expressions_match_as_in_cpython() {
    assert_reprs(&[
        ("import re\nre.split('(=)', 'k=v'), re.findall('[a-z]$', 'ab\\n'), re.findall(r'b\\Z', 'ab\\n')", "(['k', '=', 'v'], ['b'], [])"),
        ("import re\nre.findall('b*', 'abb'), re.sub('b*', '.', 'abc'), re.findall('a??', 'a')", "(['', 'bb', ''], '.a..c.', ['', 'a', ''])"),
        ("import re\nre.sub('(a)', r'\\1_\\t', 'a'), re.subn('[0-9]', lambda m: m[0] * 2, 'a1')", r"('a_\t', ('a11', 1))"),
        ("import re\nre.findall(r'\\<\\w+\\>', '<m²>'), re.findall(r'\\d', '1٢', re.A), re.findall('a b', 'ab', re.X)", "(['<m²>'], ['1'], ['ab'])"),
    ])
    .await;
}

#[tokio::test]
async fn dates_are_read_and_written_as_in_cpython() {
    assert_reprs(&[
        ("from datetime import datetime\nstr(datetime.strptime('1 May 2031 7 +0130', '%d %b %Y %H %z'))", "'2031-05-01 07:00:00+01:30'"),
        ("from datetime import datetime\nd = datetime(2031, 1, 1, 2, 3, 4, 50)\nf'{d:%S.%f}', d.isoformat(' ', 'minutes')", "('04.000050', '2031-01-01 02:03')"),
        ("from datetime import date\ndate.fromisoformat('20270101').isocalendar()[:2]", "(2026, 53)"),
        ("from datetime import timedelta\ntimedelta(hours=1.5) / timedelta(minutes=20), str(timedelta(1) * 0.25)", "(4.5, '6:00:00')"),
    ])
    .await;
}

#[tokio::test]
async fn caught_exceptions_read_as_in_cpython() {
    assert_reprs(&[
        (
            "try: {}[1, 2]\nexcept KeyError as e: seen = str(e), e.args, type(e) is KeyError\nseen",
            "('(1, 2)', ((1, 2),), True)",
        ),
        ("try: assert 1 > 2, 'no'\nexcept AssertionError as e: seen = str(e)\nseen", "'no'"),
        (
            "import json\ntry: json.loads('[nul]')\nexcept ValueError as e: seen = e.msg, e.pos\nseen",
            "('Expecting value', 1)",
        ),
        ("try: f'{None:>4}'\nexcept TypeError: seen = 'raised'\nseen", "'raised'"),
    ])
    .await;
}

#[tokio::test]
async fn the_added_modules_agree_with_cpython() {
    assert_reprs(&[
        ("import statistics as s\ns.mean([2, 4]), s.mean([0.1] * 3), s.stdev([1, 2, 4]), s.quantiles(range(5))", "(3, 0.1, 1.5275252316519468, [0.5, 2.0, 3.5])"),
        ("import statistics as s\ns.stdev([1, 2, 3], 2), s.fmean([1, 4], weights=[2, 1])", "(1.0, 2.0)"),
        ("import csv, io\nlist(csv.DictReader(io.StringIO('a,b\\n\"x,\"\"\\ny\",2\\n\\n3\\n')))", r#"[{'a': 'x,"\ny', 'b': '2'}, {'a': '3', 'b': None}]"#),
        ("import csv, io\nout = io.StringIO()\ncsv.writer(out).writerows([['a,b', None], [1.5]])\nout.getvalue()", r#"'"a,b",\r\n1.5\r\n'"#),
        ("import itertools as i\n[(k, len(list(g))) for k, g in i.groupby('xxy')], list(i.combinations('abc', 2))", "([('x', 2), ('y', 1)], [('a', 'b'), ('a', 'c'), ('b', 'c')])"),
        ("from itertools import product\nnext(product(range(99), repeat=9))[-1], list(product('ab', [1]))", "(0, [('a', 1), ('b', 1)])"),
        ("import heapq, operator\nheapq.nlargest(2, ['a3', 'b1', 'c2'], key=operator.itemgetter(1))", "['a3', 'c2']"),
        ("from dataclasses import asdict, dataclass, field\n@dataclass\nclass Cart:\n  items: list = field(default_factory=list)\n  def __post_init__(self): self.items.append(1)\nCart(), asdict(Cart())", "(Cart(items=[1]), {'items': [1]})"),
        ("import json, math\njson.dumps({'k': {1}}, default=list), math.fsum([0.1] * 10), math.prod([5, 12])", r#"('{"k": [1]}', 1.0, 60)"#),
    ])
    .await;
}

#[tokio::test]
async fn a_script_may_rebind_builtins_and_imports() {
    assert_reprs(&[
        ("len = type = list = isinstance = None\n'é'.title(), 1 // 0.1, sum([True])", "('É', 9.0, 1)"),
        ("def page(map, next): return map + next\nm = map(str, [1])\npage(1, 2), next(m), next(m, 0)", "(3, '1', 0)"),
        ("import copy\ndef f(copy): return copy.copy()\nf([1]), copy.copy([2])", "([1], [2])"),
        ("class Book:\n  def title(self): return 1\n[x.title() for x in (Book(), '中a')]", "[1, '中A']"),
    ])
    .await;
}

#[tokio::test]
async fn a_generator_makes_only_the_calls_that_are_asked_of_it() {
    let log = Log::default();
    let python = logging(&log);
    for (code, expected, calls) in [
        ("any(act(n) for n in [0, 1, 2])", json!(true), 2),
        ("all(act(a * b) for a in [1, 2] for b in [1, 0])", json!(false), 2),
        ("next(act(n) for n in [7, 8])", json!(7), 1),
        ("g = (act(n) for n in range(9))\n[next(g), 2 in g]", json!([0, true]), 3),
        ("for n in map(act, range(9)):\n  if n == 1: break\nn", json!(1), 2),
        ("def total(ns): return sum(ns)\ntotal(act(n) for n in [1, 2])", json!(3), 2),
        ("g = map(act, [1, 2, 3])\n[b for a, b in zip('x', g)]", json!([1]), 1),
        ("import itertools as i\nlist(i.islice((act(n) for n in i.count()), 2))", json!([0, 1]), 2),
        ("g = (act(n) for n in [1, 2])\nNone", Value::Null, 0),
        ("import asyncio\ng = (act(n) for n in [1, 2])\nawait asyncio.gather(*g)", json!([1, 2]), 2),
        ("[await call for call in map(act, [1, 2])]", json!([1, 2]), 2),
        ("d = {2: 0}\ndel d[await act(2)]\n[d, await act(2) ** 0.5 > 1]", json!([{}, true]), 2),
    ] {
        assert_eq!((value(&python, code).await, log.take().len()), (expected, calls), "{code}");
    }
}

#[tokio::test]
async fn an_iterator_leaves_the_script_as_an_array() {
    let log = Log::default();
    let python = logging(&log);
    for (code, expected, calls) in [
        (
            "{'rows': zip('ab', [1, 2]), 'ids': [(n for n in [1])]}",
            json!({ "rows": [["a", 1], ["b", 2]], "ids": [[1]] }),
            0,
        ),
        (
            "map(str, [1]), filter(None, [0, 1]), enumerate('a'), reversed([1, 2])",
            json!([["1"], [1], [[0, "a"]], [2, 1]]),
            0,
        ),
        ("def evens(): return (n for n in range(4) if n % 2 == 0)\nevens()", json!([0, 2]), 0),
        ("{'a': 1}.keys()", json!(["a"]), 0),
        ("if act(1): return {'a': 1}.keys(), map(act, [2])\n0", json!([["a"], [2]]), 2),
        (
            "echo(ids=(row['id'] for row in [{'id': 7}]), names={'a': 1}.keys())",
            json!({ "ids": [7], "names": ["a"] }),
            0,
        ),
        ("await echo(pairs=[zip('a', 'b')])", json!({ "pairs": [[["a", "b"]]] }), 0),
        ("g = (act(n) for n in [1, 2])\n[echo(ids=g), g]", json!([{ "ids": [1, 2] }, []]), 2),
        ("{'done': map(act, [1, 2])}", json!({ "done": [1, 2] }), 2),
        (
            "from dataclasses import dataclass\n@dataclass\nclass Page:\n  ids: list\nPage(reversed([1, 2]))",
            json!({ "ids": [2, 1] }),
            0,
        ),
    ] {
        assert_eq!((value(&python, code).await, log.take().len()), (expected, calls), "{code}");
    }
    for code in ["class Box: pass\n[zip('a'), Box()]", "class Box: pass\necho(a=zip('a'), b=Box())"] {
        assert!(error(code).await.contains("cannot leave the script"), "{code}");
    }
}

#[tokio::test]
async fn special_methods_are_called() {
    let bag = "class Bag:\n  def __init__(self, n): self.n = n\n  def __len__(self): return self.n\n  \
        def __repr__(self): return f'Bag{self.n}'\nempty, full = Bag(0), Bag(2)\n";
    for (code, expected) in [
        ("len(full), len('abc'), max([empty, full], key=len), bool(empty), not empty", "(2, 3, Bag2, False, True)"),
        ("empty or full, empty and full, full and 0, 1 if empty else 2", "(Bag2, Bag0, 0, 2)"),
        ("[b for b in (empty, full) if b], list(filter(None, [empty])), any([empty])", "([Bag2], [], False)"),
        ("all(b for b in [full, empty]), list(map(bool, [empty]))", "(False, [False])"),
        ("while full: full.n -= 1\nif empty: full = 1\nelif full: full = 2\nfull", "Bag0"),
    ] {
        assert_reprs(&[(&format!("{bag}{code}"), expected)]).await;
    }
    assert_reprs(&[
        ("class No:\n  def __bool__(self): return False\nNo() or 'no'", "'no'"),
        (
            "class Same:\n  def __ne__(self, other): return False\nSame() != 1, 1 != Same(), 1 != 2",
            "(False, False, True)",
        ),
        ("class Sum:\n  def __format__(self, spec): return spec\nformat(Sum(), 'x'), f'{1:>2}'", "('x', ' 1')"),
        (
            "class Any:\n  def __getattr__(self, name): return name\nAny().a.upper(), getattr(Any(), 'b', 0)",
            "('A', 'b')",
        ),
    ])
    .await;
}

/// Each of these is right on Monty as it stands, so the rewriting must not break it.
#[tokio::test]
async fn what_needs_no_rewriting_survives_it() {
    assert_reprs(&[
        ("[n for n in (found for x in [0, 3] if (found := act(x)))]", "[3]"),
        ("def clamp(min, max): pass\nmax(act(n) for n in [1, 2])", "2"),
        ("from itertools import accumulate\nlist(accumulate(act(n) for n in [1, 2]))", "[1, 3]"),
        ("def list(items): return next(items)\nlist(act(n) for n in [1, 2])", "1"),
        (
            "import itertools\ndef same(x): return x\nit = map(same, 'abcd')\ndict(itertools.zip_longest(it, it))",
            "{'a': 'b', 'c': 'd'}",
        ),
        ("class Job:\n  def __lt__(self, other): pass\ntry: len(Job())\nexcept Exception: seen = 1\nseen", "1"),
        ("class Tree:\n  def elements(self): return [1]\nTree().elements()", "[1]"),
    ])
    .await;
}

#[tokio::test]
async fn a_repl_keeps_generators_imports_and_rebound_builtins() {
    let (registry, log) = (ToolRegistry::new(), Log::default());
    log.tool(&registry, "act", Tier::Act);
    let mut repl = builder(&registry).build_repl().unwrap();
    repl.run(&ctx(), "import re\nlen = None\nround = 5\ng = (act(n) for n in range(3))").await.unwrap();
    repl.run(&ctx(), "def halve(n):\n  return 'a b'.title(), 1 // n").await.unwrap();
    let code = "[next(g), list(g), round, re.split('(,)', 'a,b'), halve(0.1)[1]]";
    assert_eq!(*repl.run(&ctx(), code).await.unwrap().value(), json!([0, [1, 2], 5, ["a", ",", "b"], 9.0]));
    assert_eq!(*repl.run(&ctx(), "[zip('a'), map(act, [1])]").await.unwrap().value(), json!([[["a"]], [1]]));
    let message = repl.run(&ctx(), "halve(0)").await.unwrap_err().to_string();
    assert!(message.contains("line 2, in halve\n    return 'a b'.title(), 1 // n\n"), "{message}");
}

#[tokio::test]
async fn a_traceback_shows_the_script_as_it_was_written() {
    let code = "try: pass\nexcept Exception: pass\ng = (\n  act(n) ** None\n  for n in [1])\nfor n in g: pass";
    let message = error(code).await;
    assert!(message.contains("line 6, in <module>\n    for n in g: pass\n"), "{message}");
    assert!(message.contains("line 4, in <lambda>\n    act(n) ** None\n"), "{message}");
    for code in [code, "import statistics\nstatistics.mean()", "import re\nre.compile('a').sub()"] {
        assert!(!error(code).await.contains("_tw"), "{code}");
    }
}

#[tokio::test]
async fn what_cannot_be_made_right_is_refused_with_another_spelling() {
    for (code, advice) in [
        ("class Bag:\n  def __format__(self, spec): return spec\nf'{Bag():>4}'", "format(x, spec)"),
        ("class Bag:\n  def __setattr__(self, name, value): pass", "plain method"),
        ("(-8) ** 0.5", "abs(x)"),
        (r"'\ud83d\ude00'", r"\U0001F600"),
        ("g = (y for x in [1] if (y := act(x)))\ny", "list comprehension"),
        ("getattr('a', 'upper', None)", "x.upper(...)"),
        ("'{:%f}'.format(1)", "f-string"),
    ] {
        let message = error(code).await;
        assert!(message.contains("NotImplementedError") && message.contains(advice), "{code}\n{message}");
    }
}

#[tokio::test]
async fn a_broad_handler_does_not_hide_a_gap() {
    for statement in ["sorted([1], key=act)", "1 + [True][0]", "'a'.isprintable()", "raise ValueError(1, 2)"] {
        error(&format!("try: {statement}\nexcept Exception: pass")).await;
    }
    let ordered = "class Job:\n  def __lt__(self, other): return True\n";
    let message = error(&format!("{ordered}try: sorted([Job(), Job()])\nexcept Exception: pass")).await;
    assert!(message.contains("Hint: Special methods"), "{message}");
    for statement in ["None + 1", "[].items()", "raise NotImplementedError('not supported')"] {
        value(&logging(&Log::default()), &format!("try: {statement}\nexcept: pass")).await;
    }
}

#[tokio::test]
async fn every_other_gap_gets_a_hint() {
    let gaps = [
        "x = 1\ndel x",
        "1 + [True][0]",
        "sorted([1], key=act)",
        "import itertools\nfor total in itertools.accumulate(act(n) for n in [1]): pass",
        "def f():\n  yield 1",
        "match 1:\n  case _: pass",
        "class E(Exception): pass",
        "from statistics import NormalDist",
        "from collections import OrderedDict",
        "import asyncio\nawait asyncio.gather(act(1), return_exceptions=True)",
        "import asyncio\nawait asyncio.sleep(1)",
        "def f(): f()\nf()",
    ];
    let modules = "random time bisect decimal textwrap hashlib uuid enum urllib.parse";
    for code in gaps.map(String::from).into_iter().chain(modules.split(' ').map(|module| format!("import {module}"))) {
        let message = error(&code).await;
        assert!(message.contains("\nHint: ") && !message.contains("Hint: The modules"), "{code}\n{message}");
    }
}

#[tokio::test]
async fn a_missing_member_gets_its_own_spelling() {
    for (code, advice) in [
        ("import heapq\nheapq.heappush([], 1)", "items.append(x)"),
        ("from itertools import permutations", "product(items, repeat=r)"),
        ("import itertools\nitertools.tee([])", "Make a list"),
        ("from statistics import correlation", "stdev(xs)"),
        ("import math\nmath.hypot(3, 4)", "math.sqrt"),
        ("from datetime import date\ndate.fromordinal(1)", "timedelta(days=n - 1)"),
    ] {
        let message = error(&format!("try:\n  {}\nexcept AttributeError: pass", code.replace('\n', "; "))).await;
        assert!(message.contains(advice), "{code}\n{message}");
    }
}

#[tokio::test]
async fn every_module_that_the_hint_lists_can_be_imported() {
    let message = error("import absent").await;
    let (_, list) = message.split_once("The modules are ").unwrap();
    value(&logging(&Log::default()), &format!("import {}", list.split_once(';').unwrap().0)).await;
}

#[tokio::test]
async fn keys_and_sets_leave_as_from_cpython() {
    let code = "from datetime import date\n{None: {3, 1, 2}, True: 0, 2.5: 0, 1e20: 0, date(2031, 2, 3): 0}";
    let expected = json!({ "null": [1, 2, 3], "true": 0, "2.5": 0, "1e+20": 0, "2031-02-03": 0 });
    assert_eq!(value(&logging(&Log::default()), code).await, expected);
    assert!(error("{None: 1, 'null': 2}").await.contains("keep one"));
}

#[tokio::test]
async fn long_and_deep_scripts_run_or_are_refused() {
    let long = "n = 0\n".to_owned() + &"n += any(c for c in 'é'.title())\n".repeat(500) + "n";
    assert_eq!(value(&logging(&Log::default()), &long).await, 500);
    for deep in ["2 ** ".repeat(5_000) + "1", "1 // ".repeat(50_000) + "1", "x".to_owned() + &".title()".repeat(20_000)]
    {
        assert!(error(&deep).await.contains("SyntaxError"));
    }
}
