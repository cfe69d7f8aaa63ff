"""Zips as students make them, and zips that must be refused."""

import io
import random
import stat
import struct
import tracemalloc
import zipfile
import zlib

import pytest

from harness import archive
from harness.errors import Rejected
from harness.layout import Caps
from tests.support import program, zipped

RUN = program()
IMPORTING = program(top="import lib.m")


def patched(data, offset, value, form="<H"):
    """Change one field of the first member's record in the central directory."""
    data = bytearray(data)
    struct.pack_into(form, data, data.index(b"PK\1\2") + offset, value)
    return bytes(data)


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


JUNK = [
    "__MACOSX/hw/run.py",
    "._run.py",
    ".DS_Store",
    "__pycache__/run.py",
    ".git/run.py",
    "env/pyvenv.cfg",
]
ACCEPTED = {
    "the folder was zipped": ({"hw/run.py": RUN}, "hw/"),
    "two folders deep": ({"a/b/run.py": RUN, "a/notes.txt": ""}, "a/b/"),
    "junk": (
        {"hw/run.py": program("open('.params')"), "hw/.params": "", "env/lib/run.py": ""}
        | dict.fromkeys(JUNK, ""),
        "hw/",
    ),
    "a virtual environment among the code": (
        {
            "hw/run.py": IMPORTING,
            "hw/lib/m.py": "",
            "hw/pyvenv.cfg": "",
            link("hw/bin/python"): "python3",
        },
        "hw/",
    ),
    "and at the top": (
        {"run.py": RUN, "pyvenv.cfg": "", link("lib64"): "lib", link(".#run.py"): "me"},
        None,
    ),
    "an older copy below": ({"run.py": RUN, "old/run.py": "raise SystemExit(1)"}, None),
    "a folder called run": ({"run.py": RUN, "run/__init__.py": ""}, None),
    "PowerShell": ({"hw\\": "", "hw\\run.py": IMPORTING, "hw\\lib\\m.py": ""}, "hw/"),
    "dot slash": ({"./": "", "./run.py": RUN}, None),
    "a GBK name": (
        zipped({"run.py": RUN, "XXXX.pdf": "%PDF"}).replace(
            b"XXXX", "报告".encode("gbk")
        ),
        None,
    ),
    "the training file at 1000:1": (
        {"run.py": RUN, "hw2/Xtrain.csv": b"0," * 20_800_000},
        None,
    ),
    "a folder in the way of an input": (
        {"run.py": RUN, "Xtrain.csv/a": "", "predictions.csv/b": ""},
        None,
    ),
    "modules named as ours": (
        {"run.py": RUN, "ast.py": "1/0", "driver.py": "1/0", "sitecustomize.py": "1/0"},
        None,
    ),
    "stored": (zipped({"run.py": RUN}, zipfile.ZIP_STORED), None),
}
REFUSED = {
    "two submissions": ({"a/run.py": RUN, "b/c/run.py": RUN}, "a/run.py, b/c/run.py"),
    "no run.py": ({"Run.py": RUN, "x.txt": ""}, "no run.py; it holds Run.py, x.txt"),
    "an empty file": (b"", "empty"),
    "an empty zip": ({}, "no files"),
    "RAR": (b"Rar!\x1a\x07\x01\x00" + bytes(99), "RAR"),
    "text": (b"def run(): pass", "not a zip"),
    "cut off": (zipped({"run.py": RUN})[:-30], "cut off"),
    "encrypted": (patched(zipped({"run.py": RUN}), 8, 1), "password"),
    "Deflate64": (patched(zipped({"run.py": RUN}), 10, 9), "Deflate64"),
    "bzip2": (zipped({"run.py": RUN}, zipfile.ZIP_BZIP2), "bzip2"),
    "a wrong checksum": (patched(zipped({"run.py": RUN}), 16, 1, "<I"), "damaged"),
    "up": ({"run.py": RUN, "../x": ""}, "outside"),
    "up, on Windows": ({"run.py": RUN, "a\\..\\..\\x": ""}, "outside"),
    "absolute": ({"run.py": RUN, "/x": ""}, "outside"),
    "a drive": ({"run.py": RUN, "C:\\x": ""}, "outside"),
    "a link": ({"run.py": RUN, link("x"): "../../data"}, "symbolic link"),
    "file and folder": ({"run.py": RUN, "a": "", "a/b": ""}, "both a file and a folder"),
    "a long name": ({"run.py": RUN, "n" * 300: ""}, "too long"),
    "a header that lies": (
        patched(zipped({"big": bytes(3 << 20), "run.py": RUN}), 24, 9, "<I"),
        "not the size",
    ),
}


@pytest.mark.parametrize(("content", "root"), ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(course, content, root):
    result = course.submit(content)
    assert (result["verdict"], result["score"]) == ("scored", 100), result["message"]
    assert [root in notice for notice in result["notices"]] == [True] * bool(root)


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_refused(course, tmp_path, content, cause):
    course.configure("max_submissions = 3")
    result = course.submit(content)
    assert (result["verdict"], result["score"], result["attempts_left"]) == (
        "rejected",
        None,
        3,
    )
    assert cause in result["message"]
    assert not list(tmp_path.rglob("x"))


@pytest.mark.parametrize(
    ("setting", "files"),
    [
        ("upload_limit = 1", {"noise": random.Random(0).randbytes(1_100_000)}),
        ("unpacked_limit = 1", {"zeros": bytes(1_100_000)}),
        ("member_limit = 5", dict.fromkeys("abcde", "")),
    ],
)
def test_each_limit_is_a_setting_that_its_message_names(course, setting, files):
    course.configure(setting)
    result = course.submit({"run.py": RUN} | files)
    assert result["verdict"] == "rejected"
    assert setting.split()[0] in result["message"]
    course.configure()
    assert course.submit({"run.py": RUN} | files)["verdict"] == "scored"


def test_a_listing_that_hides_its_length_is_refused_in_little_memory():
    data = zipped({"a": ""})
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    listing, closing = data[start:end] * 400_000, bytearray(data[end:])
    struct.pack_into("<I", closing, 12, len(listing))
    raw = io.BytesIO(data[:start] + listing + closing)
    tracemalloc.start()
    try:
        with pytest.raises(Rejected, match="member_limit"):
            archive.listed(raw, Caps())
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


def test_any_bytes_as_a_zip_are_unpacked_or_rejected(tmp_path):
    chance, seen = random.Random(1), set()
    whole = zipped({"hw/run.py": RUN, "hw/é.txt": "text" * 50, "hw/lib/m.py": ""})
    for turn in range(1500):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.choice(
                [chance.randbytes(1), b"\xff" * 4, b""]
            )
        (tmp_path / "given").write_bytes(data)
        try:
            with archive.opened(tmp_path / "given", Caps(1, 1, 10)) as opened:
                opened.unpack(
                    tmp_path / "out" / str(turn), opened.locate([["run.py"]])[1]
                )
            seen.add("unpacked")
        except Rejected:
            seen.add("rejected")
    assert seen == {"unpacked", "rejected"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["given", "out"]


def test_any_bytes_as_a_submission_get_a_verdict(course):
    chance, whole = random.Random(2), zipped({"run.py": RUN})
    for turn in range(25):
        at = chance.randrange(len(whole))
        course.zip(whole[:at] + chance.randbytes(2) + whole[at + 2 :], f"team{turn}.zip")
    verdicts = [result["verdict"] for result in course.lines("submit", course.zips)]
    assert len(verdicts) == 25
    assert set(verdicts) == {"scored", "rejected"}


def unflagged(name):
    """As `zip` writes a name on Linux and macOS: its bytes, with no flag."""
    stand_in = "X" * len(name)
    return zipped({"run.py": OPENING, stand_in: ""}).replace(stand_in.encode(), name)


def with_unicode_path(name):
    info = zipfile.ZipInfo("donn_es.txt")
    field = struct.pack("<BI", 1, zlib.crc32(b"donn_es.txt")) + name.encode()
    info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    return zipped({"run.py": OPENING, info: ""})


OPENING, DECOMPOSED = program("open('données.txt')"), "donne\u0301es.txt"
NAMES = {
    "flagged": {"run.py": OPENING, "données.txt": ""},
    "UTF-8 with no flag": unflagged("données.txt".encode()),
    "DOS": unflagged("données.txt".encode("cp437")),
    "macOS": unflagged(DECOMPOSED.encode()),
    "macOS, and so in the code": {
        "run.py": program(f"open('{DECOMPOSED}')"),
        DECOMPOSED: "",
    },
    "in an extra field": with_unicode_path("données.txt"),
}


@pytest.mark.parametrize("content", NAMES.values(), ids=NAMES)
def test_code_finds_its_file_however_the_zip_marks_the_name(course, content):
    result = course.submit(content)
    assert result["score"] == 100, result["message"]
