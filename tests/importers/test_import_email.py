"""Email files: their headers, charsets, parts and mailboxes."""

import tracemalloc
import zipfile

import pytest

from memorist.importers.html_text import html_to_text
from memorist.importers.mail import mailboxes, mime
from tests.support.data.large_mailbox import MB, write_with_attachment
from tests.support.data.mail import ENVELOPE, mail, mbox, pdf, read_files, read_paths, reasons
from tests.support.paths import SHARED_DATA

SAMPLES = SHARED_DATA / "samples/email"


def one(folder, content, name="a.eml"):
    [record], receipt = read_files(folder, {name: content})
    assert receipt.failed == []
    return record


def test_headers_become_fields(tmp_path):
    record = one(tmp_path, mail(Cc='"Sá, José" <JS@example.org>', Subject="Olá 東京"), "saved")
    assert (record["kind"], record["title"], record["text"]) == ("email", "Olá 東京", "Hello")
    assert (record["at"], record["speaker"]) == ("2024-05-07T10:00:00+01:00", "Ana Lima")
    assert record["people"] == ["Ana Lima", "ben@example.org", "Sá, José"]
    assert record["metadata"]["to"] == ["ben@example.org", "js@example.org"]


@pytest.mark.parametrize(
    ("date", "at"),
    [
        ("7 May 24 22:00 EST", "2024-05-07T22:00:00-05:00"),
        ("Tue, 7 May 2024 22:00:00 -0000", "2024-05-07T22:00:00Z"),
        ("Tue, 7 May 2024 22:00:00 +0900 (JST)", "2024-05-07T22:00:00+09:00"),
        ("Tue, 7 May 2024 22:00:00 +05:30", "2024-05-07T22:00:00+05:30"),
        ("Tuesday, May 7, 2024 10:00 PM", "2024-05-07T22:00:00Z"),
        ("2024-05-07T22:00:00+02:00", "2024-05-07T22:00:00+02:00"),
        ("soon", None),
        ("", None),
    ],
)
def test_dates_keep_their_offset_or_stay_unknown(tmp_path, date, at):
    assert one(tmp_path, mbox(f"From: a@x.org\nDate: {date}\n\nHi".encode())).get("at") == at


@pytest.mark.parametrize(
    ("text", "actual", "declared"),
    [
        ("Café à 12 € “ok”", "cp1252", "iso-8859-1"),
        ("Informações já", "cp1252", "utf-8"),
        ("Grüße", "cp1252", None),
        ("Grüße 東京", "utf-8", "iso-8859-1"),
        ("Grüße", "utf-8", "x-unknown"),
        ("Grüße", "cp1252", "base64"),
        ("Zażółć gęślą", "iso8859-2", "iso-8859-2"),
        ("朱镕基的酒店", "gbk", "gb2312"),
        ("ホテルを予約しました", "iso2022_jp", None),
        ("来週のホテルを予約しました。よろしくお願いします。", "cp932", None),
        ("Мы забронировали гостиницу на следующую неделю", "cp1251", "us-ascii"),
    ],
)
def test_any_charset_in_the_body_and_in_raw_headers(tmp_path, text, actual, declared):
    kind = f"Content-Type: text/plain; charset={declared}\n" if declared else ""
    record = one(tmp_path, f"From: a@x.org\nSubject: {text}\n{kind}\n{text}".encode(actual))
    assert record["title"] == record["text"] == text


@pytest.mark.parametrize(
    ("encoding", "ending"),
    [("utf-8", "\r\n"), ("utf-8", "\r"), ("utf-8-sig", "\n"), ("utf-16", "\r\n")],
)
def test_a_mailbox_saved_another_way_holds_the_same_messages(tmp_path, encoding, ending):
    clean = mbox(mail("Olá\nBen", files=[("a.pdf", pdf("Total 9"))]), mail("Two"))
    saved = clean.decode().replace("\n", ending).encode(encoding)
    records, _ = read_files(tmp_path, {"a.mbox": clean})
    assert len(records) == 2
    assert read_files(tmp_path, {"a.mbox": saved})[0] == records


def test_html_keeps_rows_together_and_drops_what_is_not_shown():
    html = """<title>T</title><style>p {color: red}</style><div style="DISPLAY: none">Sale</div>
    <span class=preheader>Open me</span><script>track()</script><!-- note -->&zwnj;&nbsp;
    <table><tr><td style="font-size:0"><h1>Your <b>st</b>ay</h1><table>
    <tr><td><p>Total</p><td>&nbsp;<td><div>&euro;412.50</div><tr><th>Tax<td>8</table></table>"""
    assert html_to_text(html) == "Your stay\n\nTotal | €412.50\nTax | 8"
    assert html_to_text("<div>" * 1000 + "deep") == "deep"


def test_one_alternative_is_read_and_it_is_not_the_stub(tmp_path):
    assert one(tmp_path, mail("See the HTML", html="<p>Room 12 is yours"))["text"][:4] == "Room"
    assert one(tmp_path, mail("Room 12 is yours", html="<img src=a>Logo"))["text"][:4] == "Room"


@pytest.mark.parametrize("block_bytes", [200, 217, 1 << 20])
def test_from_lines_in_a_body_do_not_cut_it(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(mailboxes, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(mime, "BLOCK_BYTES", max(block_bytes, 400))
    body = f"Hi\n\n>From here\n\nFrom Porto at 10:30\nTo: Lisbon\n\n{ENVELOPE.decode()}was its top"
    messages = [mail(f"{body} {n}", files=[("a.pdf", pdf("Total 9"))]) for n in range(9)]
    records, _ = read_files(tmp_path, {"Inbox": mbox(*messages)})
    attached = "\n\nAttachments: a.pdf\n\na.pdf:\nTotal 9"
    expected = [f"{body.replace('>', '')} {n}{attached}" for n in range(9)]
    assert [record["text"] for record in records] == expected


def test_a_zipped_takeout_has_labels_as_tags_and_no_spam(tmp_path):
    labels = ['Inbox,Opened,"Trips, 2024"', "Spam", "Trash,Opened"]
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("Mail/All.mbox", mbox(*(mail(x, X_Gmail_Labels=x) for x in labels)))
    [record], receipt = read_paths(tmp_path / "t.zip")
    assert (record["tags"], record["origin"]) == (["Inbox", "Trips, 2024"], "All.mbox")
    assert "2 messages: labelled as spam or trash" in reasons(receipt.skipped)


def test_a_bad_message_does_not_stop_its_mailbox(tmp_path):
    nested = b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(99)
    )
    content = mbox(mail("One"), b"\x00\x01\xff junk\n", nested, mail("Four"))
    records, receipt = read_files(tmp_path, {"a.mbox": content})
    assert [record["text"] for record in records] == ["One", "Four"]
    assert [entry.id[-9:] for entry in receipt.failed] == ["message 2", "message 3"]


@pytest.mark.parametrize("top", [b"", b"Saved mail\n"])
def test_a_mailbox_that_lacks_its_first_envelope_is_still_cut(tmp_path, top):
    records, _ = read_files(tmp_path, {"a.mbox": top + mail("One") + b"\n" + mbox(mail("Two"))})
    assert [record["text"] for record in records] == ["One", "Two"]


def test_attachments_are_named_read_or_explained(tmp_path):
    files = [
        ("façade.jpg", b"\xff\xd8"),
        ("bill.pdf", pdf("Total 412.50")),
        ("lease.pdf", pdf("Rent. " * 400, "Deposit. " * 200)),
        ("bank.pdf", pdf("Secret", password="1")),
        ("scan.pdf", pdf("")),
        ("old.eml", mail("The key is under the pot", Subject="Key", Date=None)),
    ]
    records, receipt = read_files(tmp_path, {"a.eml": mail(files=files)})
    inner, first, second, outer = records
    assert (inner["title"], inner["text"]) == ("Key", "The key is under the pot")
    assert (first["title"], second["title"]) == ("lease.pdf: page 1", "lease.pdf: page 2")
    assert second["metadata"] == {"email": outer["id"]}
    assert "façade.jpg" in outer["text"] and "Total 412.50" in outer["text"]
    assert ["password" in reasons(receipt.skipped[:1]), "OCR" in reasons(receipt.skipped[1:])] == [
        True,
        True,
    ]


def test_copies_are_one_source_and_a_reused_message_id_is_two(memory, tmp_path):
    first = mail("From now on, room 12", Message_ID="<1@x>")
    reply = mail("Fine\n\n> From now on, room 12", Message_ID="<2@x>", In_Reply_To="<1@x>")
    copy = b"Received: by x\n" + first.replace(b"\nFrom now", b"\n>From now")
    (tmp_path / "a.mbox").write_bytes(mbox(reply, copy, mail("Room 14", Message_ID="<1@x>")))
    (tmp_path / "b.eml").write_bytes(first.replace(b"\n", b"\r\n"))
    assert len(memory.import_files(tmp_path / "a.mbox", user_id="ana").stored) == 3
    again = memory.import_files([tmp_path / "b.eml", tmp_path / "a.mbox"], user_id="ana")
    assert again.stored == again.failed == []
    sources = memory.sources(user_id="ana")
    assert {source.text for source in sources} == {"From now on, room 12", "Room 14", "Fine"}
    assert len({source.session_id for source in sources}) == 1


def test_a_large_attachment_is_never_held_in_memory(tmp_path):
    with (tmp_path / "a.mbox").open("wb") as file:
        write_with_attachment(file, 0, 60 * MB)
        write_with_attachment(file, 1, MB)
    one(tmp_path, mail())
    tracemalloc.start()
    try:
        records, _ = read_paths(tmp_path / "a.mbox")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [record["metadata"]["attachments"] for record in records] == [["clip.mp4"]] * 2
    assert peak < 20 * MB


@pytest.mark.skipif(not SAMPLES.exists(), reason="the sample mail is not in the repository")
def test_the_samples():
    records, receipt = read_paths(SAMPLES)
    found = {record["origin"]: record for record in records}
    assert receipt.failed == []
    assert found.keys() == {path.name for path in SAMPLES.glob("*.eml")}
    assert "テスト用のメール" in found["japanese_shift_jis.eml"]["text"]
    assert "てすと.txt" in found["japanese_attachment.eml"]["text"]
    assert found["raw_email.eml"]["title"] == "NOTE: 한국말로 하는 것"
    assert found["utf8_headers.eml"]["people"] == ["Jöhn Doe", "Märy Smith"]
