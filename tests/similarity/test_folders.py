"""`harness similarity --dir`."""

import os
import random
import re
from html import unescape
from html.parser import HTMLParser

import pytest

from harness.similarity import owners
from harness.similarity.tokens import language_of, tokenize
from tests.similarity.programs import (
    ALICE,
    DISGUISED,
    HONEST,
    SORT,
    SORT_DISGUISED,
    SORT_HONEST,
    THREE_LINES,
)
from tests.support import harness, lines, zipped


@pytest.fixture
def compare(tmp_path):
    """Each owner has run.py's text, or files by their names."""

    def compare(work, *options):
        for owner, files in work.items():
            (tmp_path / "class" / owner).mkdir(parents=True, exist_ok=True)
            for name, data in (
                files if isinstance(files, dict) else {"run.py": files}
            ).items():
                (path := tmp_path / "class" / owner / name).parent.mkdir(
                    parents=True, exist_ok=True
                )
                path.write_bytes(data if isinstance(data, bytes) else data.encode())
        result = harness(
            "similarity",
            "--dir",
            tmp_path / "class",
            "--out",
            tmp_path / "out.html",
            *options,
        )
        assert result.exit_code == 0, result.output
        result.page = (tmp_path / "out.html").read_text("utf-8")
        return result

    return compare


def leads(result):
    return [(pair["a"], pair["b"]) for pair in lines(result) if pair["flagged"]]


PARTS = ALICE.split("\n\n\n")
COPIES = {
    "verbatim": ALICE,
    "disguised": DISGUISED,
    "python 2": ALICE.replace(
        "    return answers", '    print "done", `answers`\n    return answers'
    ),
    "beside a broken file": {
        "run.py": ALICE,
        "a.py": 'def (:\n  """never closed',
        "empty.py": "",
    },
    "split": {"z.py": PARTS[1], "lib/y.py": PARTS[2] + "\n" + PARTS[4], "x.py": PARTS[3]},
    "new constants": re.sub(r'"[^"\n]+"(?!")', '"other"', ALICE)
    .replace("1", "7")
    .replace("0", "5"),
    "padded": {
        "run.py": ALICE,
        "more.py": "".join(f"x{n} = f({'-' * n}a)[{n}] or b\n" for n in range(400)),
    },
    "latin-1": {"run.py": ("# café\n" + ALICE).encode("latin-1")},
    "a NUL in a comment": "#\0\n" + ALICE,
    "zipped": {"work.zip": zipped({"hw/run.py": ALICE})},
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_is_the_only_lead_and_comes_first(compare, copy):
    result = compare({"alice": ALICE, "copy": COPIES[copy], **HONEST}, "--json")
    first, *rest = lines(result)
    assert leads(result) == [("alice", "copy")]
    assert len(rest) == 9
    assert 1 >= first["score"] > 2 * max(pair["score"] for pair in rest)


@pytest.mark.parametrize(
    "saved", ["\ufeff" + ALICE, ALICE.replace("\n", "\r\n"), ALICE.replace("\n", "\r")]
)
def test_how_a_file_was_saved_does_not_count(compare, saved):
    assert lines(compare({"a": ALICE, "b": saved}, "--json"))[0]["score"] == 1


@pytest.mark.parametrize("suffix", [".c", ".cpp", ".h", ".cs", ".java", ".JAVA"])
def test_every_language(compare, suffix):
    work = {"a": SORT, "b": SORT_DISGUISED, "c": SORT_HONEST}
    assert leads(
        compare({who: {who + suffix: text} for who, text in work.items()}, "--json")
    ) == [("a", "b")]


@pytest.mark.parametrize(
    ("suffix", "text", "shapes"),
    [
        (".py", "import os\nx = a // 2  # b", "$name = $name / / $number"),
        (
            ".py",
            'def f(self):\n  """Doc."""\n  self.n = rb"#"',
            "def $name ( $name ) : $name = $string",
        ),
        (".py", "mine = np.zeros(k.mine)", "$name = $name . zeros ( $name . $name )"),
        (
            ".c",
            '#include <a.h>\nwhile (p->next) f("//", \'"\');',
            "for ( $name . next ) $name ( $string , $string )",
        ),
        (".cpp", 'n = 1\'000 + R"(a"b)";', "$name = $number + $string"),
        (".cs", 'using System;\nvar s = @"c:\\" + t;', "$name = $string + $name"),
        (".java", 's = """\n"a"\n"""; /* b */ i++;', "$name = $string $name ++"),
    ],
)
def test_tokens(suffix, text, shapes):
    assert tokenize(text, language_of("a" + suffix)).shapes == shapes.split()


def test_starter_code_is_subtracted(compare, tmp_path):
    work = {who: ALICE * 2 + DISGUISED + HONEST[who][:350] for who in ("bob", "dave")}
    assert leads(compare(work, "--json")) == [("bob", "dave")]
    work |= {
        "given": ALICE + DISGUISED,
        "copy": work["bob"],
        "idle": ALICE,
        "lazy": ALICE,
    }
    result = compare(work, "--json", "--starter", tmp_path / "class/given")
    assert leads(result) == [("bob", "copy")]
    assert "too short to judge: idle, lazy" in result.stderr


def test_what_the_class_shares_weighs_little(compare):
    draw = random.Random(0)

    def own():
        return "".join(
            f"x = {' '.join(draw.choices('+-*/%<>&|^([a', k=12))}\n" for _ in range(6)
        )

    work = {f"s{number:02}": ALICE + own() for number in range(12)}
    assert leads(compare({who: work[who] for who in ("s00", "s01")}, "--json"))
    assert leads(compare(work | {"twin": work["s03"]}, "--json")) == [("s03", "twin")]


def test_three_lines_are_too_short_to_judge(compare):
    work = {"a": THREE_LINES, "b": THREE_LINES, "none": {}, **HONEST}
    result = compare(work, "--json")
    (pair,) = [pair for pair in lines(result) if (pair["a"], pair["b"]) == ("a", "b")]
    assert (pair["reason"], leads(result)) == ("too short to judge", [])
    assert "too short to judge: a, b, none" in compare(work).stdout
    assert "too short to judge: a, b, none" in result.page


def test_a_program_squeezed_into_one_line_is_judged(compare):
    line = {"a.c": re.sub("//.*|\n", "", SORT + SORT_HONEST)}
    assert leads(compare({"a": line, "b": line}, "--json")) == [("a", "b")]


def test_groups(compare):
    result = compare(
        {"alice": ALICE, "x": DISGUISED, "y": ALICE, "z": HONEST["bob"], **HONEST}
    )
    assert re.findall("Group.*", result.stdout) == ["Group of 3: alice, x, y"]
    assert "3 owners:</b> alice, x, y" in result.page


def test_whatever_is_skipped_is_listed_and_no_link_is_followed(compare, tmp_path):
    (tmp_path / "class/b").mkdir(parents=True)
    (tmp_path / "class/b/link.py").symlink_to(tmp_path / "class/a/run.py")
    (tmp_path / "class/b/folder").symlink_to(tmp_path / "class/a")
    (tmp_path / "class/linked").symlink_to(tmp_path / "class/a")
    (tmp_path / "class/loose.py").write_text(ALICE)
    os.mkfifo(tmp_path / "class/b/pipe.py")
    files = {
        "empty.py": "\n",
        "wide.py": ALICE.encode("utf-16"),
        "big.py": "#" * (owners.FILE_BYTES + 1),
        "notes.pdf": "x",
        "cut.zip": zipped({"run.py": ALICE})[:-30],
        "bomb.zip": zipped({f"{n}.py": "#" * owners.FILE_BYTES for n in range(5)}),
    }
    result = compare({"a": ALICE, "b": files}, "--json")
    assert [pair["score"] for pair in lines(result)] == [0]
    for name in ["link.py", "folder", "linked", "loose.py", "4.py", *list(files)[:-1]]:
        assert name in result.stderr
        assert f"<td>{name}<td>" in result.page


@pytest.mark.parametrize(
    "piece", ["/* ", '"\\', "'''\\", '@"" ', 'R"( ', " ", "1'", "a,", "\n"]
)
def test_long_and_unclosed_text_is_read(compare, piece):
    files = {"a.py": piece * 10_000, "a.cs": piece * 10_000}
    result = compare({"a": files, "b": files}, "--json")
    assert len(lines(result)) == 1
    assert len(result.page) < 200_000


def test_the_page_shows_the_passages_with_their_line_numbers(compare):
    page = compare({"alice": ALICE, "copy": DISGUISED}).page
    shown = [
        {int(number): unescape(re.sub("</?mark>", "", code)) for number, code in numbered}
        for figure in re.findall("<figure>.*?</figure>", page)
        if (numbered := re.findall(r"<i>(\d+)</i><code>(.*?)</code>", figure))
    ]
    for figures, text in ((shown[::2], ALICE), (shown[1::2], DISGUISED)):
        assert all(
            text.split("\n")[number - 1] == line
            for each in figures
            for number, line in each.items()
        )
    assert any(
        23 in left and 16 in right
        for left, right in zip(shown[::2], shown[1::2], strict=True)
    )
    assert "<mark>evidence = priors + likelihoods.dot(row)" in page
    assert "never called" not in "".join(re.findall("<mark>.*?</mark>", page))


def test_users_text_stays_text(compare):
    nasty = '<img src=x onerror="a">\x1b[2J\u202e'
    code = ALICE.replace("answers = []", f"answers = []  # </code><script>{nasty}")
    work = {
        nasty: {nasty + ".py": code, nasty + ".txt": ""},
        os.fsdecode(b"caf\xe9"): code,
    }
    result, tags, parser = compare(work), set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(result.page)
    assert "mark" in tags
    assert not tags & {"img", "script", "link"}
    assert not {"\x1b", "\u202e"} & set(result.page + result.output)
    assert leads(compare(work, "--json")) == [tuple(work)]


def test_wrong_calls(tmp_path):
    (tmp_path / "one").mkdir()
    for options, cause in (
        ([], "fewer than two subfolders"),
        (["--starter", tmp_path], "holds no Python"),
    ):
        result = harness("similarity", "--dir", tmp_path, *options)
        assert (result.exit_code, cause in result.stderr) == (2, True)
