import pytest

from nodulekit.files import decode

WESTERN = ["id,CEA (µg/L)\nA,1\n", "id,âge\nA,1\n", "id;Größe\nA;früher\n", "id,tipo\nA,nódulo\n", "id,v (mm³)\nA,3\n"]
CHINESE = ["id,年龄,性别\nA,61,男\n", "id,肌酐(μmol/L)\nA,3\n", "id,dx\nA,腺癌\nB,良性\n", "id,x\nA,≤0.5\n"]
JAPANESE = ["id,年齢,性別\nA,61,男\n", "患者ID,腫瘍径(mm),喫煙歴\n1,3,有\n", "id,喫煙\nA,あり\nB,なし\n"]
SAVED = {"cp1252": WESTERN, "gb18030": CHINESE, "cp932": JAPANESE} | {
    encoding: [WESTERN[0], CHINESE[0], "id,x\nA,1\n"] for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")
}


@pytest.mark.parametrize(("encoding", "text"), [(encoding, text) for encoding in SAVED for text in SAVED[encoding]])
def test_a_small_file_reads_as_it_was_typed(encoding, text):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Müller"), ("gb18030", "张三"), ("cp932", "山田太郎")])
def test_one_name_below_many_plain_rows_is_read(encoding, name):
    text = "id,x\n" + "A,1.5\n" * 100_000 + f"{name},3\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("gb18030", ["男", "女"]),
        ("gb18030", ["良性", "恶性"]),
        ("gb18030", [f"患者{number}" for number in range(50)]),
        ("gb18030", [f"{stage}{part}期" for stage in ("I", "II", "III") for part in ("", "A", "B")]),
        ("cp932", ["あり", "なし"]),
        ("cp1252", ["früher", "nie"]),
    ],
)
def test_a_column_that_repeats_a_few_words_is_read(encoding, cells):
    text = "id,x\n" + "".join(f"P{row},{cell}\n" for row, cell in enumerate(cells * 100))
    assert decode(text.encode(encoding)) == text


def test_an_opening_that_stops_within_a_character_is_still_utf8():
    assert decode("id,年龄,性别".encode()[:-1]).startswith("id,年龄,性")
