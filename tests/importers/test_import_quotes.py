"""What a reply quotes is stored once: neither twice nor never."""

import pytest

from tests.support.data.mail import mail, read_files

ASKED = (
    "Hi Ben,\n\nThe hotel in Porto wants 412 euros for three nights.\n\nShall I book it? Yes or no"
)
WROTE = "On Tue, 7 May 2024 at 10:00, Ana Lima <ana@example.org> wrote:"
OUTLOOK = "From: Ana Lima\nSent: Tuesday, May 7, 2024 10:00 AM\nTo: Ben\nSubject: Porto\n\n"
ORIGINAL = mail(ASKED, Message_ID="<1@x>")


def quoted(text):
    return "\n".join(f"> {line}" for line in text.split("\n"))


def reply(body, number=2, parent=1, **more):
    headers = {"Message_ID": f"<{number}@x>", "In_Reply_To": parent and f"<{parent}@x>"}
    return mail(body, Subject="Re: Porto", Date=f"8 May 2024 1{number}:00 +0100", **headers | more)


def texts(folder, *messages):
    records, receipt = read_files(folder, {f"{n}.eml": each for n, each in enumerate(messages)})
    assert receipt.failed == receipt.skipped == []
    return [record["text"] for record in sorted(records, key=lambda record: record["at"])]


@pytest.mark.parametrize(
    "message",
    [
        reply(f"Book it.\n\n{WROTE}\n{quoted(ASKED)}"),
        reply(
            WROTE.replace("<", "<\n")
            + "\n\n"
            + quoted(ASKED.replace("412 ", "412\n"))
            + "\n\nBook it."
        ),
        reply(f"Book it.\n\n-----Original Message-----\n{OUTLOOK}{ASKED}"),
        reply(f"Book it.\n\n{'_' * 32}\n{OUTLOOK}{ASKED}", parent=None),
        reply("", html=f"Book it.<div>Ana, 7 May, wrote:</div><blockquote>{ASKED}</blockquote>"),
    ],
    ids=["above", "rewrapped", "outlook", "no references", "html"],
)
def test_a_quotation_goes_only_if_its_original_is_in_the_import(tmp_path, message):
    assert texts(tmp_path, message, ORIGINAL) == [ASKED, "Book it."]
    assert texts(tmp_path, ORIGINAL, message) == [ASKED, "Book it."]
    assert "euros for three nights" in texts(tmp_path, message)[0]


def test_inline_answers_stay(tmp_path):
    marked = reply(quoted(ASKED).replace("nights.\n", "nights.\nToo dear.\n") + "\nno")
    unmarked = reply(
        f"Below.\n\n{OUTLOOK}" + ASKED.replace("nights.", "nights. Ask for 380.") + "\nYes"
    )
    assert texts(tmp_path, marked, ORIGINAL)[1] == "Too dear.\n\nno"
    kept = texts(tmp_path, unmarked, ORIGINAL)[1]
    assert "Ask for 380." in kept and kept.endswith("Yes") and "Shall I" not in kept


def test_a_missing_message_is_kept_by_the_first_mail_that_quotes_it(tmp_path):
    second = f"Book it.\n\n{WROTE}\n{quoted(ASKED)}"
    third = reply(f"Done.\n\nOn 8 May, Ben wrote:\n{quoted(second)}", 3, parent=2)
    sibling = reply(f"Me too.\n\n{quoted(ASKED)}", 4)
    assert texts(tmp_path, sibling, third, reply(second)) == [second, "Done.", "Me too."]


def test_a_forward_is_not_mistaken_for_other_mail_from_the_same_template(tmp_path):
    forward = f"FYI\n\n---------- Forwarded message ---------\n{OUTLOOK}"
    forward += ASKED.replace("412", "530")
    assert texts(tmp_path, ORIGINAL, reply(forward, parent=None)) == [ASKED, forward]
