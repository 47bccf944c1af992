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
